// Words and elements. Text only ever goes in as text, never as markup.

const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter(Boolean));
  return element;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Four significant figures or the whole number, with no separator to be misread. */
const plain = (x) => String(Math.abs(x) >= 1000 ? Math.round(x) : Number(x.toPrecision(4)));
const years = (horizon) => `${plain(horizon)} year${horizon === 1 ? "" : "s"}`;
const listed = (words) => new Intl.ListFormat("en-GB").format(words);
const inSentence = (label) => (/\p{Lu}/u.test(label.slice(1)) ? label : label.toLowerCase()); // an abbreviation keeps its case
const dateInWords = (date) => date.toLocaleDateString("en-GB", { dateStyle: "long" });
const withUnit = (text, unit) => `${text} ${unit}`.trim();

/** A patient's risk is never shown as 0% or 100%. */
function percent(risk) {
  if (risk < 0.001) return "under 0.1%";
  return risk > 0.999 ? "over 99.9%" : `${(risk * 100).toFixed(1)}%`;
}

/** One decimal, or as many as keep the number on its own side of every cut. */
function onItsSide(x, cuts) {
  let digits = 1;
  while (digits < 10 && cutsPassed(cuts, Number(x.toFixed(digits))) !== cutsPassed(cuts, x)) digits++;
  return x.toFixed(digits);
}
