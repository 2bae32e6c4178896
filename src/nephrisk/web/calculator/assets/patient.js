// From what was typed to a Model's inputs, or to the reasons why there is no risk.

const UNBOUNDED = 1e15; // the end of a range that has none

/** {value}, or {problem}. Either mark may be the decimal one, so 1,200 and 1.200 are both in doubt. */
function parseNumber(text) {
  const typed = text.replace("−", "-");
  if (/^[+-]?[1-9]\d{0,2}[.,]\d{3}$/.test(typed)) {
    const decimal = typed.endsWith("0") ? typed.replace(/[.,]?0{1,3}$/, "") : `${typed}0`;
    return { problem: `${text} can be read in two ways. Type ${typed.replace(/[.,]/, "")} or ${decimal}.` };
  }
  if (/^[+-]?(\d+[.,]?\d*|[.,]\d+)$/.test(typed)) return { value: Number(typed.replace(",", ".")) };
  if (/^[<>≤≥]/.test(typed)) return { problem: `${text} is a limit, not a value. The model needs the exact number.` };
  return { problem: "Type just a number, with no unit or thousands separator." };
}

function impossible(value, [low, high], unit) {
  if (value >= low && value <= high) return null;
  if (Math.abs(value) > UNBOUNDED) return "It has too many digits.";
  if (high >= UNBOUNDED) return `It must be ${withUnit(plain(low), unit)} or more.`;
  if (low <= -UNBOUNDED) return `It must be ${withUnit(plain(high), unit)} or less.`;
  return `It must be from ${withUnit(`${plain(low)} to ${plain(high)}`, unit)}.`;
}

/** An entry's {value, given}, {problem} or {missing}. `text` is as typed, or a choice's position. */
function readEntry({ field, entry, text, unit }) {
  if (!text) return { missing: true };
  if (entry.choices.length) return { given: entry.choices[text][0], value: entry.choices[text][1] };
  const [, side, number] = (entry.detection_limits && text.match(/^([<>≤≥])=?\s*(.*)$/)) || [text, "", text];
  const parsed = parseNumber(number);
  if (parsed.problem) return parsed;
  if (!unit) return { problem: `Choose the unit: ${entry.units.map(([name]) => name).join(" or ")}.` };
  const [name, factor] = unit;
  const value = /[<≤]/.test(side) ? parsed.value / 2 : parsed.value;
  const range = impossible(value, entry.possible.map((bound) => bound / factor), name);
  const undetected = value === 0 && entry.detection_limits;
  if (range && !undetected) return { problem: `That value is impossible. ${range}` };
  if (entry.never_zero && value === 0) return { problem: "0 is not a measurement. Type the laboratory’s limit, such as <3." };
  if (field.input.whole && !Number.isInteger(value)) return { problem: "That is a count. Type a whole number." };
  return { value: value * factor, over: /[>≥]/.test(side), given: withUnit(text, name) + (side ? `, taken as ${plain(value)}` : "") };
}

function ckdEpi(creatinine, age, male, equation) {
  const terms = data.egfr.equations[equation];
  const ratio = creatinine / (male ? data.egfr.kappa.male : data.egfr.kappa.female);
  const exponent = ratio >= 1 ? terms.exponent_above_kappa : male ? terms.alpha_male : terms.alpha_female;
  return terms.constant * ratio ** exponent * terms.per_year ** age * (male ? 1 : terms.female_factor);
}

function acrFromPcr(pcr) {
  const { constant, slopes, knots: [low, high] } = data.pcr;
  const pieces = [Math.min(pcr / low, 1), clip(pcr / high, low / high, 1), Math.max(pcr / high, 1)];
  return pieces.reduce((acr, piece, at) => acr * piece ** slopes[at], Math.exp(constant));
}

const excludes = ({ ranges }, x) => ranges.every(([low, high]) => x < (low ?? -Infinity) || x >= (high ?? Infinity));
const readingOf = (readings, name) => readings.find(({ field }) => field.input.name === name);
const stops = ({ problem, missing, needed }) => problem || (missing && needed);
const isMale = (readings) => readingOf(readings, "sex").given.toLowerCase() === "male";

function inputInWords({ field, value }) {
  const { label, unit, possible } = field.input;
  const edges = [possible[0], ...field.limits.flatMap(({ ranges }) => ranges.flat())].filter((edge) => edge !== null);
  return `${label} ${withUnit(onItsSide(value, edges), unit)}`;
}

/** Replace a creatinine, PCR or dipstick by the input that it stands for. */
function derive(reading, readings, equation) {
  const { entry, field } = reading;
  reading.measured = reading.value;
  if (entry.via === "pcr") reading.value = acrFromPcr(reading.value);
  if (entry.via === "creatinine") {
    const [age, sex] = ["age", "sex"].map((name) => Object.assign(readingOf(readings, name), { needed: true }));
    const known = age.value !== undefined && sex.value !== undefined;
    reading.value = known ? ckdEpi(reading.value, ageAt(age.value, reading.date?.day), isMale(readings), equation) : undefined;
    if (!known) return;
  }
  const isLatest = readings.includes(reading); // the equation is named once
  reading.derived = inputInWords(reading) + (entry.via === "creatinine" && isLatest ? ` by CKD-EPI ${equation}` : "");
  const range = impossible(reading.value, field.input.possible, field.input.unit);
  if (range) reading.problem = `This gives ${reading.derived}, which is impossible. ${range}`;
}

function checkScope(reading) {
  const { field, entry, unit, value, derived, logarithm } = reading;
  const limit = field.limits.find((each) => excludes(each, value));
  if (limit) reading.problem = `${derived ? `This gives ${derived}. ` : ""}The model is only for ${limit.words}.`;
  const { label, trained, studied } = field.input;
  const beyond = (what, bounds, to) => {
    const [name, factor] = entry.via || !unit ? [field.input.unit, 1] : unit;
    const range = withUnit(bounds.map((bound) => plain((logarithm ? Math.exp(bound) : bound) / factor)).join(to), name);
    reading.unusual = true;
    reading.caution = `${label} is beyond the range that ${what} (${range}), so the result is less certain.`;
  };
  if (trained && (value < field.familiar[0] || value > field.familiar[1])) beyond(`the model was ${data.fitted} on`, trained, " to ");
  if (studied && excludes({ ranges: [studied] }, value)) beyond("was studied", studied, " to under ");
  for (const flag of field.flags.filter((each) => each.value === value)) {
    if (flag.urgent) reading.urgent = flag.text;
    else reading.caution = [reading.caution, flag.text].filter(Boolean).join(" ");
  }
}

/** Optional inputs that share an indicator were always missing together, so the Model knows no one with only some. */
function needTogether(readings) {
  const indicator = ({ field }) => field.input.if_missing?.indicator;
  for (const given of readings.filter((each) => indicator(each) && !each.missing)) {
    const group = readings.filter((each) => indicator(each) === indicator(given));
    const names = listed(group.map(({ field }) => inSentence(field.input.label)));
    for (const each of group) each.needed ||= `The model takes ${names} together, or none of them.`;
  }
}

/** Each answer with its `value`, or with why it has none. `needed` may be words. eGFR from creatinine is by `equation`. */
function readPatient(answers, equation) {
  const readings = answers.map((answer) => ({ ...answer, needed: !answer.field.optional, ...readEntry(answer) }));
  needTogether(readings);
  const age = readingOf(readings, "age")?.value;
  const usable = ({ value, problem }) => value !== undefined && !problem;
  for (const reading of readings) {
    if (reading.date) readDated(reading, age);
    for (const result of [reading, ...reading.earlier].filter(usable)) if (result.entry.via) derive(result, readings, equation);
    if (reading.field.trends.length) summarize(reading, age);
  }
  readings.filter(usable).forEach(checkScope);
  return readings;
}

const withTrends = (readings) => readings.flatMap((reading) => [reading, ...(reading.trends ?? [])]);

const byDipstick = (readings) => readings.some(({ entry, missing }) => entry.via === "dipstick" && !missing);

/** The questions of which some result that was used is known only to be over a limit. */
const overLimit = (readings) => readings.filter((reading) => (reading.used ?? [reading]).some(({ over }) => over));

function inputsOf(readings) {
  const known = withTrends(readings).filter(({ value }) => value !== undefined);
  return new Map(known.map(({ field, value }) => [field.input.name, value]));
}

/** A KFRE's {horizons, risks, note} for a patient whom the Model accepts. It has its own scope and eGFR equation. */
function kfreFor(kfre, answers) {
  const readings = readPatient(answers, kfre.equation);
  const inputs = inputsOf(readings).set("sex", Number(isMale(readings)));
  if (!inputs.has("acr_mg_g")) return { ...NO_KFRE, note: "It needs a urine test." };
  const { entry, derived } = readingOf(readings, "egfr");
  const notes = [];
  if (kfre.equation !== data.model.equation) {
    notes.push(entry.via ? `It uses ${derived}.` : `It expects CKD-EPI ${kfre.equation}, but has the eGFR as typed.`);
  }
  const limit = kfre.limits.find((each) => excludes(each, inputs.get(each.input)));
  if (limit) return { ...NO_KFRE, note: [...notes, `It is only for ${limit.words}.`].join(" ") };
  const [{ risks }] = predict(kfre, inputs).outcomes.values();
  return { horizons: kfre.horizons, risks, note: notes.join(" ") };
}
