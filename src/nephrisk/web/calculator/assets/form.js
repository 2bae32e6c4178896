// The form's behavior. Every change works out the whole result afresh, before the browser next paints.

const PAUSE_MS = 700;
const PRINTED_WIDTH = 370; // of the picture, which shares the paper with the table
const form = byId("patient");
const unitsInUse = new Map(); // by the name of the choice of units
const removed = new Map(); // why a box was emptied, until something is typed in it
let insisting = false; // whether unanswered questions are marked
let printing = false;
let pause;
let rowsMade = 0;

/** One of the boxes of an entry's earlier results. */
function boxOf(control, label) {
  control.setAttribute("aria-label", label);
  return { name: control.name, label, control, text: control.value.trim() };
}

/** An entry's `earlier` results, and with any, the `date` of its latest. Rows are numbered afresh, as some may have gone. */
function datedOnForm(element, entry, unit) {
  const dated = element.querySelector(".dated");
  const rows = [...element.querySelectorAll(".row")];
  if (dated) dated.hidden = !rows.length;
  if (!rows.length) return { earlier: [] };
  dated.querySelector(".unit").textContent = unit ? `in ${unit[0]}` : "";
  const earlier = rows.map((row, at) => {
    const [value, date, remove] = row.querySelectorAll("input, select, button");
    const words = `${inSentence(entry.label)} ${at + 1}`;
    remove.setAttribute("aria-label", `Remove earlier ${words}`);
    return { ...boxOf(value, `Earlier ${words}`), date: boxOf(date, `Date of earlier ${words}`) };
  });
  return { date: boxOf(dated.querySelector("input"), `Date of the latest ${inSentence(entry.label)}`), earlier };
}

function answersOnForm() {
  return data.fields.map((field, number) => {
    const id = `field-${number}`;
    const chosen = Number(form.elements[`${id}-entry`]?.value ?? 0);
    const entries = [...byId(id).querySelectorAll(".entry")];
    entries.forEach((each, at) => (each.hidden = at !== chosen));
    const [entry, name] = [field.entries[chosen], `${id}-${chosen}`];
    const unit = entry.units[entry.units.length > 1 ? form.elements[`${name}-unit`].value : 0];
    const control = entries[chosen].querySelector(".answer");
    const text = form.elements[name].value.trim();
    return { name, label: entry.label, control, field, entry, unit, text, ...datedOnForm(entries[chosen], entry, unit) };
  });
}

function markField(reading, problem) {
  const needed = reading.needed === true ? "This is needed." : reading.needed;
  const absent = reading.missing && (removed.get(reading.name) ?? (insisting && needed));
  const fault = problem || absent;
  const message = byId(`${reading.name}-message`);
  const gives = reading.derived && !reading.problem ? `Gives ${reading.derived}.` : "";
  message.textContent = fault || (reading.unused ? `Not used: ${reading.unused}.` : gives);
  message.classList.toggle("fault", Boolean(fault));
  reading.control.setAttribute("aria-invalid", Boolean(fault));
}

/** `typing` is a box whose number may be half typed: its problem clears the result at once, but is told later. */
function update(typing) {
  clearTimeout(pause);
  // Measured first: a layout of the emptied page would lose the reader's place in it.
  const width = printing ? PRINTED_WIDTH : clip(byId("result").clientWidth, 300, 640);
  clearResult();
  const answers = answersOnForm();
  const readings = readPatient(answers, data.model.equation);
  const told = ({ control, problem }) => control !== typing && problem;
  const boxes = readings.flatMap(boxesOf);
  for (const box of boxes) markField(box, told(box));

  const stopped = boxes.filter(stops);
  const urgent = readings.flatMap((reading) => reading.urgent ?? []);
  const prediction = stopped.length || urgent.length ? null : predict(data.model, inputsOf(readings));
  let heard;
  if (prediction) {
    const kfre = data.kfres[byId("kfre")?.selectedIndex];
    heard = showResult(readings, prediction, kfre ? kfreFor(kfre, answers) : NO_KFRE, width);
  } else if (urgent.length) {
    heard = showUrgent(urgent);
  } else if (stopped.length) {
    const problems = stopped.filter(told).map(({ label, problem }) => `${label}: ${problem}`);
    const missing = stopped.filter((reading) => !told(reading));
    const why = missing.filter(({ name }) => removed.has(name)).map(({ name }) => removed.get(name));
    heard = [...why, showNoResult(problems, missing.map(({ label }) => label))].join(" ");
  } else {
    heard = showNoResult(["The model was not fitted for this combination of inputs."], []);
  }

  if (typing) pause = setTimeout(update, PAUSE_MS);
  else if (byId("announcement").textContent !== heard) byId("announcement").textContent = heard;
  return stopped;
}

/** A number typed under one unit is never read in another. Nor is it converted: the first unit may have been the slip. */
function changeUnit(choice) {
  const before = unitsInUse.get(choice.name);
  unitsInUse.set(choice.name, choice.labels[0].textContent);
  for (const box of choice.closest(".entry").querySelectorAll("[type='text']")) {
    if (!before || !box.value.trim()) continue;
    removed.set(box.name, `The unit changed, so ${box.value.trim()} ${before} was removed. Type the value again.`);
    box.value = "";
  }
}

form.addEventListener("input", ({ target }) => {
  if (target.name.endsWith("-unit")) changeUnit(target);
  removed.delete(target.name);
  update(["text", "date"].includes(target.type) ? target : undefined);
});

// A date box has no value, and so no input event, until it is whole.
form.addEventListener("keyup", ({ target }) => target.type === "date" && target.validity.badInput && update(target));

function addRow(history) {
  const row = history.querySelector("template").content.firstElementChild.cloneNode(true);
  const messages = row.querySelectorAll(".message");
  rowsMade++;
  row.querySelectorAll("input, select").forEach((control, at) => {
    control.name = `earlier-${rowsMade}-${at}`;
    messages[at].id = `${control.name}-message`;
    control.setAttribute("aria-describedby", messages[at].id);
  });
  const dated = history.querySelector(".dated");
  dated.append(row);
  update();
  const date = dated.querySelector("input");
  (date.value ? row.querySelector("input, select") : date).focus();
}

form.addEventListener("click", ({ target }) => {
  const history = target.closest(".history");
  if (target.matches(".add")) addRow(history);
  if (target.matches(".remove")) {
    target.closest(".row").remove();
    update();
    history.querySelector(".add").focus();
  }
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  insisting = true;
  const [first] = update();
  first?.control.closest("details")?.setAttribute("open", "");
  (first ? (first.control.querySelector("input") ?? first.control) : byId("result-title")).focus();
  if (!first) byId("result").scrollIntoView();
});

// Tests and units belong to the clinic, and stay. Everything about the patient goes.
byId("clear").addEventListener("click", () => {
  for (const answer of form.querySelectorAll("input.answer, select.answer")) answer.value = "";
  for (const choice of form.querySelectorAll(".answer :checked")) choice.checked = false;
  for (const row of form.querySelectorAll(".row")) row.remove();
  removed.clear();
  insisting = false;
  update();
  form.elements[0].focus();
});

byId("rest-no")?.addEventListener("click", () => {
  for (const { field, name, text } of answersOnForm()) {
    if (field.input.kind === "yes_no" && field.input.name !== "sex" && !text) form.elements[name].value = "0";
  }
  update();
});

// The browser's own Print gives the patient's sheet too.
function printCopy(technical) {
  document.body.classList.toggle("technical", technical);
  print();
}
byId("print").addEventListener("click", () => printCopy(false));
byId("print-technical").addEventListener("click", () => printCopy(true));
const pageTitle = document.title;
addEventListener("beforeprint", () => {
  byId("printed").textContent = `Printed ${dateInWords(new Date())}.`;
  // Browsers print the title in the margin, and the page's own names the risk of death.
  if (!document.body.classList.contains("technical")) document.title = byId("sheet").querySelector("h1").textContent;
  printing = true;
  update();
});
addEventListener("afterprint", () => {
  document.title = pageTitle;
  printing = false;
  update();
});
// Some browsers lay the paper out after "afterprint", so the choice of copy lasts until the reader is back at the page.
for (const type of ["pointerdown", "keydown"]) addEventListener(type, () => document.body.classList.remove("technical"));
byId("result").addEventListener("input", () => update());
addEventListener("pageshow", () => update());
matchMedia("screen and (max-width: 600px)").addEventListener("change", () => update());

// A unit can be chosen while a large model is still being unpacked.
form.querySelectorAll("[name$='-unit']:checked").forEach(changeUnit);
update();
