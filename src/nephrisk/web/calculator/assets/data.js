// The page's data, with each packed array as {values, shape}.

const ARRAY_TYPES = { "<f8": Float64Array, "<f4": Float32Array, "<i4": Int32Array };

async function unpack(array) {
  const stream = new Response(bytesOf(array.zlib)).body.pipeThrough(new DecompressionStream("deflate"));
  array.values = new ARRAY_TYPES[array.dtype](await new Response(stream).arrayBuffer());
  delete array.zlib;
}

const packed = [];
const data = JSON.parse(byId("data").textContent, (_, value) => {
  if (typeof value?.zlib === "string") packed.push(value);
  return value;
});
await Promise.all(packed.map(unpack));
