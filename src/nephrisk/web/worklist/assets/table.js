// The list's columns, unpacked when they are first read, and their values in words.

const DATA = JSON.parse(byId("data").textContent);
const DAY_MS = 86_400_000;

const unpack = (base64) => bytesOf(base64).buffer;

function column(name) {
  const own = DATA.table[name];
  if (own) own.values ??= new Float32Array(unpack(own.numbers));
  return own;
}

/** A number or a text; NaN if it is missing, or if the list has no such column. */
function cell(name, row) {
  const own = column(name);
  if (!own) return NaN;
  return own.texts ? own.texts[own.values[row]] : own.values[row];
}

const asDate = (day) => new Date(day * DAY_MS).toISOString().slice(0, 10);
const figure = (value) => Number(Math.abs(value) >= 1000 ? value.toFixed(0) : value.toPrecision(3)).toLocaleString("en");
const FORMATS = { risk: percent, date: asDate, number: figure, tenths: (value) => value.toFixed(1), whole: Math.floor, yes_no: (yes) => (yes ? "yes" : "no") };

function words(field, row) {
  const value = cell(field.name, row);
  return Number.isNaN(value) ? "" : String((FORMATS[field.kind] ?? String)(value));
}
