"use strict";
// The list's columns, unpacked when they are first read, and their values in words.

const DATA = JSON.parse(document.getElementById("data").textContent);
const DAY_MS = 86_400_000;

function unpack(base64) {
  const text = atob(base64), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes.buffer;
}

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

function percent(risk) {
  if (risk < 0.001) return "under 0.1%";
  return risk > 0.999 ? "over 99.9%" : `${(100 * risk).toFixed(1)}%`;
}

const asDate = (day) => new Date(day * DAY_MS).toISOString().slice(0, 10);
const figure = (value) => Number(Math.abs(value) >= 1000 ? value.toFixed(0) : value.toPrecision(3)).toLocaleString("en");
const FORMATS = { risk: percent, date: asDate, number: figure, tenths: (value) => value.toFixed(1), whole: Math.floor, yes_no: (yes) => (yes ? "yes" : "no") };

function words(field, row) {
  const value = cell(field.name, row);
  return Number.isNaN(value) ? "" : String((FORMATS[field.kind] ?? String)(value));
}

function element(tag, attributes = {}, ...children) {
  const svg = ["svg", "line", "text", "circle", "polyline", "title"].includes(tag);
  const made = svg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}
