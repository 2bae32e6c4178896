// The filters, the list and the chosen patient. Only one page of rows is drawn, so any length of list stays quick.

const PAGE_ROWS = 50, PRINTED_ROWS = 2000;
const form = byId("filters"), body = byId("list").tBodies[0], selects = [...form.querySelectorAll("select")];
const PEOPLE = column("id").values.length;
const isUnscored = (row) => Number.isNaN(cell(DATA.risks[0][1][0], row));
const searched = ["id", ...DATA.columns.filter((field) => field.kind === "text").map((field) => field.name)];
let matches = [], chosen = 0; // `chosen` is a position in `matches`

function filter() {
  const sought = byId("find").value.trim().toLowerCase(), tests = [];
  const found = sought ? searched.map(column).map((own) => [own.values, own.texts.map((text) => text.toLowerCase().includes(sought))]) : [];
  if (sought) tests.push((row) => found.some(([codes, holds]) => holds[codes[row]]));
  for (const select of selects.filter((each) => each.value)) {
    tests.push((row) => column(select.dataset.column).values[row] === Number(select.value));
  }
  if (byId("only-new")?.checked) tests.push((row) => cell("new", row));
  if (byId("only-unscored").checked) tests.push(isUnscored);
  const wanted = form.elements.action.value, counts = { "": 0 };
  matches = [];
  for (let row = 0; row < PEOPLE; row++) {
    if (!tests.every((test) => test(row))) continue;
    const action = cell("action", row);
    counts[""]++;
    counts[action] = (counts[action] ?? 0) + 1;
    if (!wanted || action === wanted) matches.push(row);
  }
  const exact = sought ? matches.findIndex((row) => cell("id", row).toLowerCase() === sought) : -1;
  if (exact > 0) matches.unshift(...matches.splice(exact, 1));
  for (const count of form.querySelectorAll("b")) count.textContent = (counts[count.dataset.count] ?? 0).toLocaleString("en");
  choose(0);
}

function badges(row) {
  const action = cell("action", row), urgency = DATA.order.indexOf(action), unscored = isUnscored(row);
  const found = html("span", { class: `action urgency-${urgency}` }, DATA.actions[action].words);
  const tags = [cell("new", row) && "New", unscored && "Not scored", ...Object.entries(DATA.flags).map(([name, text]) => cell(name, row) && text)];
  return [found, ...tags.filter(Boolean).flatMap((text) => [" ", html("span", { class: text === "New" ? "tag new" : "tag" }, text)])];
}

function listRow(position) {
  const row = matches[position], isChosen = position === chosen;
  const button = html("button", { type: "button", tabindex: isChosen ? 0 : -1, "aria-current": isChosen }, cell("id", row));
  const cells = DATA.columns.map((field) => html("td", { class: ["text", "date"].includes(field.kind) ? field.kind : "number" }, words(field, row) || "–"));
  const heads = [html("td", { class: "number" }, figureOf(cell("rank", row))), html("th", { scope: "row" }, button), html("td", {}, ...badges(row))];
  return html("tr", { "data-position": position, class: isChosen ? "chosen" : "" }, ...heads, ...cells);
}

const figureOf = (count) => count.toLocaleString("en");

function drawRows(first, most) {
  const last = Math.min(first + most, matches.length);
  body.replaceChildren(...Array.from({ length: last - first }, (_, at) => listRow(first + at)));
  byId("shown").textContent = last
    ? `Patients ${figureOf(first + 1)} to ${figureOf(last)} of ${figureOf(matches.length)}`
    : "No patient matches. Only current patients are listed; “Clear” shows them all.";
  [byId("earlier").disabled, byId("later").disabled] = [!first, last === matches.length];
}

function choose(position, { focus = false } = {}) {
  chosen = Math.max(Math.min(position, matches.length - 1), 0);
  drawRows(chosen - (chosen % PAGE_ROWS), PAGE_ROWS);
  byId("patient").replaceChildren(...(matches.length ? patient(matches[chosen]) : []));
  if (focus) body.querySelector(".chosen button")?.focus();
}

function riskTable(row) {
  const risk = (name) => {
    const [lower, upper] = ["lower", "upper"].map((side) => cell(`${name}_${side}`, row));
    const interval = upper >= 0 && percent(lower) !== percent(upper) ? [" ", html("span", { class: "quiet" }, `(${percent(lower)} to ${percent(upper)})`)] : [];
    return html("td", {}, html("b", {}, percent(cell(name, row))), ...interval);
  };
  const headers = ["Risk within", ...DATA.outcomes].map((text) => html("th", { scope: "col" }, text));
  const rows = DATA.risks.map(([within, names]) => html("tr", {}, html("th", { scope: "row" }, within), ...names.map(risk)));
  return html("table", {}, html("thead", {}, html("tr", {}, ...headers)), html("tbody", {}, ...rows));
}

function patient(row) {
  const note = cell("note", row), before = DATA.actions[cell("previous_action", row)];
  const facts = DATA.details.filter((field) => words(field, row)).flatMap((field) => {
    const day = cell(`${field.name}_date`, row), when = Number.isNaN(day) ? "" : `, ${field.kind === "yes_no" ? "since" : "on"} ${asDate(day)}`;
    return [html("dt", {}, field.label), html("dd", {}, `${words(field, row)} ${field.unit}`.trim() + when)];
  });
  return [
    html("h2", {}, `Patient ${cell("id", row)}`),
    html("p", {}, ...badges(row)),
    ...(before ? [html("p", { class: "quiet" }, `On the previous list: ${before.words}`)] : []),
    ...(note ? [html("p", { class: "warning" }, `${note[0].toUpperCase()}${note.slice(1)}.`.replace(/^E(?=GFR|gfr)/, "e"))] : []),
    ...(isUnscored(row) ? [] : [riskTable(row)]),
    ...DATA.charts.flatMap((chart) => chartOf(chart, row)),
    html("h3", {}, "From the records"),
    html("dl", {}, ...facts),
  ];
}

for (const select of selects) {
  const choices = column(select.dataset.column).texts.map((text, code) => new Option(text || "Not recorded", code));
  select.append(...choices.sort((one, other) => one.text.localeCompare(other.text, "en", { numeric: true })));
}
form.addEventListener("input", filter);
form.addEventListener("reset", () => setTimeout(filter));
form.addEventListener("submit", (event) => {
  event.preventDefault();
  choose(0, { focus: true });
});
body.addEventListener("click", (event) => {
  choose(Number(event.target.closest("tr").dataset.position), { focus: true });
  if (getComputedStyle(byId("patient")).position !== "sticky") byId("patient").scrollIntoView();
});
body.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1, PageDown: PAGE_ROWS, PageUp: -PAGE_ROWS, Home: -PEOPLE, End: PEOPLE }[event.key];
  if (!step) return;
  event.preventDefault();
  choose(chosen + step, { focus: true });
});
for (const [id, step] of [["earlier", -PAGE_ROWS], ["later", PAGE_ROWS]]) {
  byId(id).addEventListener("click", () => choose(chosen - (chosen % PAGE_ROWS) + step, { focus: true }));
}
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("find")) return;
  event.preventDefault();
  byId("find").select();
  byId("find").focus();
});
addEventListener("beforeprint", () => drawRows(0, PRINTED_ROWS));
addEventListener("afterprint", () => choose(chosen));
filter();
