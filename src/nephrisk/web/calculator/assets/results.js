// What the page shows for one patient.

const NO_KFRE = { horizons: [], risks: [], note: "" };

/** Whether the risk of an outcome can only be higher than shown, because a urine test was over its limit. */
function isMinimum(outcome, readings) {
  const over = overLimit(readings);
  return outcome.risesWithAcr && over.length === 1 && over[0].field.input.name === "acr_mg_g";
}

function outOf100(risk, outcome, readings) {
  const count = Math.round(risk * 100);
  const [minimum, rough] = [isMinimum(outcome, readings), byDipstick(readings) || overLimit(readings).length];
  if (count === 0) return { count, words: rough ? "Perhaps fewer than 1" : "Fewer than 1" };
  if (count === 100) return { count, words: "More than 99" };
  return { count, words: `${minimum ? "At least" : rough ? "Roughly" : "About"} ${count}` };
}

/** Why the risks are rough, or a minimum. */
function roughness(readings) {
  const over = listed(overLimit(readings).map(({ entry }) => entry.label));
  const least = data.outcomes.find((outcome) => isMinimum(outcome, readings));
  const effect = least ? `the risk of ${inSentence(least.title)} is a minimum` : "the result is rough";
  return [
    byDipstick(readings) && "A dipstick gives only a rough ACR, so the result is rough. A laboratory ACR would sharpen it.",
    over && `${over} is known only to be over a limit, so ${effect}. Ask the laboratory for the exact value.`,
  ].filter(Boolean);
}

const expected = ({ verb }, horizon) => `are expected to ${verb} within ${years(horizon)}.`;

function hundredPeople(count) {
  const icons = times(100, (at) =>
    svg("path", {
      d: `M${(at % 20) * 14 + 7} ${Math.floor(at / 20) * 19 + 1}a3.2 3.2 0 1 0 .01 0zm-5 16v-4.5a5 5 0 0 1 10 0v4.5z`,
      class: at < count ? "affected" : "spared",
    }),
  );
  return svg("svg", { viewBox: "0 0 280 95", preserveAspectRatio: "xMinYMid", "aria-hidden": "true" }, icons);
}

function peopleCard(outcome, risk, horizon, readings) {
  const { count, words } = outOf100(risk, outcome, readings);
  const [gravest, ...others] = outcome.failures;
  return html("div", { class: "card" },
    html("h4", {}, outcome.title),
    html("p", {}, html("strong", {}, `${words} in 100`), ` ${expected(outcome, horizon)}`),
    hundredPeople(count),
    gravest && html("p", { class: "warning on-screen" }, html("b", {}, "Failed a test. "), gravest,
      others.length && [" See ", html("a", { href: "#tested" }, `${others.length} more`), "."]));
}

const figure = (name, risk) => html("data", { value: risk, "data-name": name }, percent(risk));

function riskCell(name, horizons, { risks, lower, upper }, horizon) {
  const at = horizons.indexOf(horizon);
  if (at < 0) return html("td", {}, html("span", { "aria-hidden": "true" }, "–"), html("span", { class: "unseen" }, "none"));
  const key = `${name}_${horizon}y`;
  const flat = lower && percent(lower[at]) === percent(upper[at]); // it would only repeat the risk
  const interval = lower && ["(", figure(`${key}_lower`, lower[at]), " to ", figure(`${key}_upper`, upper[at]), ")"];
  return html("td", {}, figure(key, risks[at]), interval && [" ", html("span", { class: "interval", ...(flat && { hidden: "" }) }, interval)]);
}

function riskTable(outcomes, kfre) {
  const columns = data.outcomes.map(({ name, title, failures }) =>
    [failures.length ? `${title} (failed a test)` : title, name, data.model.horizons, outcomes.get(name)]);
  if (kfre.risks.length) columns.push(["Kidney failure by the KFRE", "kfre", kfre.horizons, kfre]);
  const horizons = [...new Set([...data.model.horizons, ...kfre.horizons])].sort((a, b) => a - b);
  const titles = ["Within", ...columns.map(([title]) => title)];
  return html("table", {},
    html("thead", {}, html("tr", {}, titles.map((title) => html("th", { scope: "col" }, title)))),
    html("tbody", {}, horizons.map((horizon) =>
      html("tr", {},
        html("th", { scope: "row" }, years(horizon)),
        columns.map(([, ...column]) => riskCell(...column, horizon))))));
}

function scoreLines(points) {
  const { cuts, tiers } = data.model.scale;
  const own = cutsPassed(cuts, points);
  const range = (at) => {
    if (at === 0) return `under ${plain(cuts[0])}`;
    return at === cuts.length ? `${plain(cuts[at - 1])} or over` : `${plain(cuts[at - 1])} to under ${plain(cuts[at])}`;
  };
  const score = html("data", { value: points, "data-name": "score" }, onItsSide(points, cuts));
  return [
    html("p", {}, "Score ", score, tiers.length ? `: ${tiers[own]}` : " points"),
    tiers.length
      ? html("ol", { "aria-label": "Tiers" }, tiers.map((tier, at) =>
        html("li", { "aria-current": at === own }, html("strong", {}, tier), ` ${range(at)}`)))
      : html("div", { class: "note" }, "Each answer adds points, on a scale of this model’s own. " +
        "More points mean a higher risk; the risk for this score is below."),
  ];
}

/** What the result rests on. In a long list, the answers of No are counted, so that the rest can be seen. */
function givenValues(readings) {
  const answered = readings.filter(({ given }) => given);
  const noes = answered.filter(({ field, given }) => field.input.kind === "yes_no" && given === "No");
  const counted = noes.length > 6 ? noes : [];
  const items = answered
    .filter((reading) => !counted.includes(reading))
    .map(({ entry, given, derived }) => [entry.label, given, derived]);
  if (counted.length) items.push([`The other ${counted.length} questions`, "No"]);
  return items.flatMap(([label, given, derived]) => [
    html("span", {}, `${label} `, html("strong", {}, given), derived && ` (gives ${derived})`),
    " ",
  ]);
}

/** The dated results behind a question's trends, and what the Model takes from them. */
function resultsUsed({ entry, unit, used, earlier, trends }) {
  const dated = ({ text, given, date }) => [html("strong", {}, unit ? text : given), ` on ${dayInWords(date.day)}`];
  const taken = trends.map(({ field: { input }, value, logarithm, unit: [name, factor] = [input.unit, 1] }) => {
    const shown = ((logarithm ? Math.exp(value) : value) / factor).toFixed(1).replace(/^-(0\.0)$/, "$1").replace("-", "−");
    return html("span", {}, `${input.label} `, html("data", { value, "data-name": input.name }, shown), ` ${name}`);
  });
  return html("p", {},
    `${entry.label} results used${unit ? ` (${unit[0]})` : ""}: `,
    [...used.map((result) => html("span", { class: "result" }, dated(result))), ...taken].flatMap((each) => [each, " "]),
    earlier.filter(({ unused }) => unused).flatMap((row) => [html("span", {}, "Not used: ", dated(row), `, ${row.unused}`), " "]));
}

/** What was not given, and would sharpen the risk. */
function lacking(readings) {
  const blank = readings.filter(({ field, missing }) => missing && field.may_be_missing);
  const urine = readingOf(blank, "acr_mg_g");
  const others = blank.filter((each) => each !== urine).map(({ field }) => inSentence(field.input.label));
  const alone = readings.filter(({ used }) => used?.every(({ date }) => date?.day === used[0].date?.day));
  return [
    urine && "No urine test was given. A urine test would sharpen the risk.",
    alone.length && `The risk rests on one day’s ${listed(alone.map(({ field }) => inSentence(field.input.label)))}. Earlier results would sharpen it.`,
    others.length && `Not given: ${listed(others)}. Knowing ${others.length > 1 ? "them" : "it"} would sharpen the risk.`,
  ].filter(Boolean);
}

/** The last patient's figures are removed, not just hidden. */
function clearResult() {
  for (const part of [...document.querySelectorAll("[data-filled]"), byId("no-result")]) part.replaceChildren();
  byId("risks").hidden = byId("printing").hidden = byId("sheet").hidden = true;
}

/** Show why there is no risk. Returns what a screen reader should hear. */
function showNoResult(problems, missing) {
  const names = missing.length > 8 ? [...missing.slice(0, 6), `and ${missing.length - 6} more`] : missing;
  const needed = missing.length ? `Still needed: ${names.join(", ")}.` : "";
  byId("no-result").append(
    problems.length
      ? html("div", { class: "refusal" }, html("h3", {}, "No risk can be given"), problems.map((each) => html("p", {}, each)))
      : html("p", {}, html("strong", {}, "The result appears here when the form is complete.")),
    html("p", {}, needed),
  );
  return problems.length ? `No risk can be given. ${problems.join(" ")}` : needed;
}

/** Show what needs no score to act on. Returns what a screen reader should hear. */
function showUrgent(flags) {
  byId("no-result").append(html("div", { class: "refusal" }, flags.map((flag) => html("h3", {}, flag))));
  return flags.join(" ");
}

/** Show the risks. Returns what a screen reader should hear. */
function showResult(readings, { outcomes, points }, kfre, width) {
  byId("risks").hidden = byId("printing").hidden = false;
  byId("given").append(...givenValues(readings));
  byId("history").append(...readings.filter(({ date }) => date?.needed).map(resultsUsed));
  // A lone result is its own mean, and one caution serves for both.
  const cautioned = readings.flatMap((reading) => (reading.caution && !reading.date?.needed ? reading : withTrends([reading])));
  const cautions = [...roughness(readings), ...lacking(readings), ...cautioned.flatMap(({ caution }) => caution ?? [])];
  byId("cautions").append(...cautions.map((caution) => html("li", {}, caution)));
  if (data.model.scale) byId("score").append(...scoreLines(points));

  const at = Number(document.querySelector("#horizon :checked")?.value ?? 0);
  const horizon = data.model.horizons[at];
  const risk = ({ name }) => outcomes.get(name).risks[at];
  byId("people").append(...data.outcomes.map((outcome) => peopleCard(outcome, risk(outcome), horizon, readings)));
  showSheet(readings, risk, horizon);
  byId("table").append(riskTable(outcomes, kfre));
  if (data.picture) byId("picture").append(picture(outcomes, kfre, width));
  if (data.kfres.length) {
    const shown = kfre.risks.length > 0;
    for (const part of document.querySelectorAll(".with-kfre")) part.hidden = !shown;
    byId("kfre-note").append(shown ? `Version: ${byId("kfre").value}.` : html("strong", {}, "The KFRE is not shown."), ` ${kfre.note}`);
  }
  const heard = data.outcomes.map((outcome) =>
    `${outOf100(risk(outcome), outcome, readings).words} in 100 ${expected(outcome, horizon)}${outcome.failures.length ? " That risk failed a test." : ""}`);
  return [...heard, ...cautions].join(" ");
}
