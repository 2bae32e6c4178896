// The patient's sheet: one number for each risk, in everyday words.

function sheetRisk(outcome, risk, horizon, readings) {
  const { count, words } = outOf100(risk, outcome, readings);
  return html("section", {},
    html("h2", {}, outcome.plain.title),
    html("p", {}, html("strong", { class: "number" }, `${words} in 100`), ` ${outcome.plain.words} in the next ${horizon === 1 ? "year" : years(horizon)}.`),
    hundredPeople(count),
    outcome.failures.length && html("p", { class: "warning" },
      html("strong", {}, "Take care with this number."), " It did not pass all of its checks. Your real chance may be higher or lower."));
}

/** Why the numbers are less sure for this patient. */
function sheetDoubts(readings) {
  return [
    readingOf(readings, "acr_mg_g")?.missing && "A urine test would make this estimate more exact.",
    byDipstick(readings) && "A dipstick is a rough test. A laboratory urine test would make this estimate more exact.",
    overLimit(readings).length && "A result was too high to measure, so your real chance may be higher.",
    withTrends(readings).some(({ unusual }) => unusual) && "Few people in the research were like you, so this estimate is less sure.",
  ].filter(Boolean).join(" ");
}

function yourResult({ field, entry, text, unit, value, missing }) {
  if (missing) return "No result was used.";
  if (field.input.name === "egfr") return ["Yours is ", html("strong", {}, entry.via ? String(Math.round(value)) : plain(value)), "."];
  if (entry.via === "dipstick") return ["Your dipstick showed ", html("strong", {}, entry.choices[text][0].toLowerCase()), "."];
  const amount = text.replace(/^[<≤]=?\s*/, "under ").replace(/^[>≥]=?\s*/, "over ");
  return ["Yours is ", html("strong", {}, `${amount} ${unit[0]}`), ` (${entry.label}).`];
}

function showSheet(readings, risk, horizon) {
  byId("sheet").hidden = false;
  const [age, sex] = ["age", "sex"].map((name) => readingOf(readings, name));
  const who = [sex?.given, age?.given && `aged ${Math.floor(age.value)}`].filter(Boolean).join(", ");
  byId("sheet-for").append([who, dateInWords(new Date())].filter(Boolean).join(" · "));
  const shown = data.outcomes.filter(({ death }) => !(death && byId("without-death")?.checked));
  byId("sheet-risks").append(...shown.map((outcome) => sheetRisk(outcome, risk(outcome), horizon, readings)));
  byId("sheet-doubts").append(sheetDoubts(readings));
  for (const reading of readings) {
    const place = ["egfr", "acr_mg_g"].includes(reading.field.input.name) && byId(`sheet-${reading.field.input.name}`);
    if (place) filled(place, {}, [yourResult(reading)]);
  }
}
