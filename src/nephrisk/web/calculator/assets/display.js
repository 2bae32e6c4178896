// Numbers and words as the calculator writes them.

/** Four significant figures or the whole number, with no separator to be misread. */
const plain = (x) => String(Math.abs(x) >= 1000 ? Math.round(x) : Number(x.toPrecision(4)));
const years = (horizon) => `${plain(horizon)} year${horizon === 1 ? "" : "s"}`;
const listed = (words) => new Intl.ListFormat("en-GB").format(words);
const inSentence = (label) => label.replace(/^[A-Z](?=[a-z]*( |$))/, (first) => first.toLowerCase()); // as in words.py
const dateInWords = (date) => date.toLocaleDateString("en-GB", { dateStyle: "long" });
const withUnit = (text, unit) => `${text} ${unit}`.trim();

/** One decimal, or as many as keep the number on its own side of every cut. */
function onItsSide(x, cuts) {
  let digits = 1;
  while (digits < 10 && cutsPassed(cuts, Number(x.toFixed(digits))) !== cutsPassed(cuts, x)) digits++;
  return x.toFixed(digits);
}
