// The form's behavior. Every change works out the whole result afresh, before the browser next paints.

const PAUSE_MS = 700;
const PRINTED_WIDTH = 370; // of the picture, which shares the paper with the table
const form = byId("patient");
const unitsInUse = new Map(); // by the name of a number's box
const removed = new Map(); // why a box was emptied, until something is typed in it
let insisting = false; // whether unanswered questions are marked
let printing = false;
let pause;

function answersOnForm() {
  return data.fields.map((field, number) => {
    const id = `field-${number}`;
    const chosen = Number(form.elements[`${id}-entry`]?.value ?? 0);
    const entries = [...byId(id).querySelectorAll(".entry")];
    entries.forEach((each, at) => (each.hidden = at !== chosen));
    const [entry, name] = [field.entries[chosen], `${id}-${chosen}`];
    const unit = entry.units[entry.units.length > 1 ? form.elements[`${name}-unit`].value : 0];
    const control = entries[chosen].querySelector(".answer");
    return { id, name, control, field, entry, unit, text: form.elements[name].value.trim() };
  });
}

const unanswered = ({ missing, needed }) => missing && needed;

function markField(reading, problem) {
  const absent = reading.missing && (removed.get(reading.name) ?? (insisting && reading.needed && "This is needed."));
  const fault = problem || absent;
  const message = byId(`${reading.id}-message`);
  message.textContent = fault || (reading.derived && !reading.problem ? `Gives ${reading.derived}.` : "");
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
  for (const reading of readings) markField(reading, told(reading));

  const stopped = readings.filter((reading) => reading.problem || unanswered(reading));
  const urgent = readings.flatMap((reading) => reading.urgent ?? []);
  const prediction = stopped.length || urgent.length ? null : predict(data.model, inputsOf(readings));
  let heard;
  if (prediction) {
    const kfre = data.kfres[byId("kfre")?.selectedIndex];
    heard = showResult(readings, prediction, kfre ? kfreFor(kfre, answers) : NO_KFRE, width);
  } else if (urgent.length) {
    heard = showUrgent(urgent);
  } else if (stopped.length) {
    const problems = stopped.filter(told).map(({ entry, problem }) => `${entry.label}: ${problem}`);
    const missing = stopped.filter((reading) => !told(reading));
    const why = missing.filter(({ name }) => removed.has(name)).map(({ name }) => removed.get(name));
    heard = [...why, showNoResult(problems, missing.map(({ entry }) => entry.label))].join(" ");
  } else {
    heard = showNoResult(["The model was not fitted for this combination of inputs."], []);
  }

  if (typing) pause = setTimeout(update, PAUSE_MS);
  else if (byId("announcement").textContent !== heard) byId("announcement").textContent = heard;
  return stopped;
}

/** A number typed under one unit is never read in another. Nor is it converted: the first unit may have been the slip. */
function changeUnit(choice) {
  const box = form.elements[choice.name.replace(/-unit$/, "")];
  const [before, now] = [unitsInUse.get(box.name), choice.labels[0].textContent];
  unitsInUse.set(box.name, now);
  if (before && box.value.trim()) {
    removed.set(box.name, `The unit changed, so ${box.value.trim()} ${before} was removed. Type the value again.`);
    box.value = "";
  }
}

form.addEventListener("input", ({ target }) => {
  if (target.name.endsWith("-unit")) changeUnit(target);
  removed.delete(target.name);
  update(target.type === "text" ? target : undefined);
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  insisting = true;
  const [first] = update();
  (first ? (first.control.querySelector("input") ?? first.control) : byId("result-title")).focus();
  if (!first) byId("result").scrollIntoView();
});

// Tests and units belong to the clinic, and stay. Everything about the patient goes.
byId("clear").addEventListener("click", () => {
  for (const answer of form.querySelectorAll("input.answer, select.answer")) answer.value = "";
  for (const choice of form.querySelectorAll(".answer :checked")) choice.checked = false;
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

byId("print").addEventListener("click", () => print());
addEventListener("beforeprint", () => {
  byId("printed").textContent = `Printed ${new Date().toLocaleDateString("en-GB", { dateStyle: "long" })}.`;
  printing = true;
  update();
});
addEventListener("afterprint", () => {
  printing = false;
  update();
});
byId("result").addEventListener("input", () => update());
addEventListener("pageshow", () => update());
matchMedia("screen and (max-width: 600px)").addEventListener("change", () => update());

// A unit can be chosen while a large model is still being unpacked.
form.querySelectorAll("[name$='-unit']:checked").forEach(changeUnit);
update();
