// Medplum's in-memory FHIR search engine and validator, behind HTTP on loopback. It prints its base address.
// The engine has neither next links nor tokens, and takes no bare id for a patient, so those are added here.
const http = require("node:http");
const { text } = require("node:stream/consumers");
const core = require("@medplum/core");
const { readJson } = require("@medplum/definitions");
const { FhirRouter, MemoryRepository, makeSimpleRequest } = require("@medplum/fhir-router");

const [token, pageSize] = [process.argv[2], Number(process.argv[3])];
core.indexStructureDefinitionBundle(readJson("fhir/r4/profiles-types.json"));
core.indexStructureDefinitionBundle(readJson("fhir/r4/profiles-resources.json"));
core.indexSearchParameterBundle(readJson("fhir/r4/search-parameters.json"));
const [router, repository] = [new FhirRouter(), new MemoryRepository()];

async function answer(request) {
  if (request.headers.authorization !== `Bearer ${token}`) return [core.unauthorized];
  const url = new URL(request.url, `http://${request.headers.host}`);
  const [query, path] = [url.searchParams, url.pathname.replace("/fhir", "")];
  const body = JSON.parse((await text(request)) || "null");
  if (path === "/$validate") return [core.allOk, core.validateResource(body)];
  if (query.has("patient")) {
    query.set("patient", query.get("patient").replace(/^(Patient\/)?/, "Patient/"));
    query.set("_count", pageSize);
  }
  const [outcome, found] = await router.handleRequest(makeSimpleRequest(request.method, path + url.search, body), repository);
  const seen = Number(query.get("_offset")) + pageSize;
  if (found?.type === "searchset" && seen < found.total) {
    query.set("_offset", seen);
    found.link = [{ relation: "next", url: url.href }];
  }
  return [outcome, found];
}

const server = http.createServer(async (request, response) => {
  const [outcome, found] = await answer(request).catch((error) => [core.normalizeOperationOutcome(error)]);
  response.writeHead(core.getStatus(outcome), { "Content-Type": "application/fhir+json" });
  response.end(JSON.stringify(found ?? outcome));
});
server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}/fhir`));
