// Earlier results with their dates, and the mean and slope that they give.
// It follows stats/trends.py and features/{results,eligibility}.py. A day is a count of days since 1970.

const MS_PER_DAY = 86_400_000;
const dateOf = (day) => new Date(day * MS_PER_DAY);
const dayInWords = (day) => dateOf(day).toLocaleDateString("en-GB", { dateStyle: "medium", timeZone: "UTC" });

function today() {
  const now = new Date();
  return Date.UTC(now.getFullYear(), now.getMonth(), now.getDate()) / MS_PER_DAY;
}

/** The age on a result's day, from today's. A result with no date is today's. */
const ageAt = (age, day = today()) => age - (today() - day) / data.history.daysPerYear;

/** A date box's {day}, {problem} or {missing}. */
function readDate({ control }, age = data.history.oldestAge, latestDay = Infinity) {
  if (control.validity.badInput) return { problem: "That date is incomplete, or does not exist." };
  if (!control.value) return { missing: true };
  const day = control.valueAsNumber / MS_PER_DAY;
  if (day > today()) return { problem: `${dayInWords(day)} is in the future.` };
  if (day > latestDay) {
    return { problem: `${dayInWords(day)} is after the latest result, of ${dayInWords(latestDay)}. Give the newest result as the latest.` };
  }
  // An age is often given in whole years, and so up to one too low.
  if (ageAt(age + 1, day) < 0) return { problem: `The year ${dateOf(day).getUTCFullYear()} is before the patient was born.` };
  return { day };
}

/** Read the `date` of the latest result, and the `earlier` ones. A row with nothing in it is passed over. */
function readDated(latest, age) {
  const { field, entry, unit } = latest;
  const date = (latest.date = { ...latest.date, ...readDate(latest.date, age) });
  latest.earlier = latest.earlier.map((box) => {
    const row = { ...box, field, entry, unit, date: { ...box.date, ...readDate(box.date, age, date.day) } };
    // A unit that is not yet chosen is asked for once, at the latest result.
    Object.assign(row, unit || entry.choices.length ? readEntry(row) : { missing: !row.text });
    row.needed = !row.date.missing && "Give the result of this date, or remove the row.";
    row.date.needed = !row.missing && "Give the date of this result, or remove the row.";
    return row;
  });
  date.needed = latest.earlier.some((row) => !row.missing || !row.date.missing) && "Earlier results are of use only with this date.";
  if (date.needed || !date.missing) latest.needed ||= "Give the latest result, or remove the earlier rows.";
  const mostDays = data.history.mostDays[field.input.name];
  if (today() - date.day > mostDays) {
    const otherwise = field.may_be_missing ? ", or leave it out" : "";
    date.problem = `A result over ${years(Math.round(mostDays / data.history.daysPerYear))} old is too old. Repeat the test${otherwise}.`;
  }
}

/** Each box that belongs to a question, in the form's order. */
const boxesOf = (reading) => [reading, ...(reading.date ? [reading.date] : []), ...reading.earlier.flatMap((row) => [row, row.date])];

/** What stands for one day's results: the mean eGFR, or the median urine test. Of grades, it is the lower middle one. */
function dayValue(results) {
  const [{ field, entry }] = results;
  if (field.input.name === "egfr") return sum(results.map(({ value }) => value)) / results.length;
  const sorted = results.map(({ measured, value }) => measured ?? value).sort((a, b) => a - b);
  const [lower, upper] = [sorted[(sorted.length - 1) >> 1], sorted[sorted.length >> 1]];
  if (entry.via === "dipstick") return lower;
  return entry.via === "pcr" ? acrFromPcr((lower + upper) / 2) : (lower + upper) / 2;
}

/** Each day's {day, gap, value}, newest first. `gap` is the days before the latest. */
function dailyValues(results) {
  const days = [...new Set(results.map(({ date }) => date?.day))].sort((a, b) => b - a);
  return days.map((day, at) => ({
    day,
    gap: at && days[0] - day,
    value: dayValue(results.filter(({ date }) => date?.day === day)),
  }));
}

function weightedTrend(days, values) {
  const { daysPerYear, halfLifeYears, slopePenalty } = data.history;
  const when = days.map(({ gap }) => -gap / daysPerYear);
  const weights = when.map((year) => 2 ** (year / halfLifeYears));
  const [mean, middle] = [values, when].map((each) => dot(weights, each) / sum(weights));
  const spread = when.map((year) => year - middle);
  const together = dot(weights, spread.map((each, at) => each * (values[at] - mean)));
  return { mean, slope: together / (dot(weights, spread.map((each) => each ** 2)) + slopePenalty) };
}

/** A much higher eGFR of the 90 days before; or the one before those, until the new level has lasted a week. */
function suddenFall([latest, ...earlier]) {
  const { fall, acuteDays, chronicDays, mostDays } = data.history;
  const recent = earlier.filter(({ gap }) => gap <= chronicDays);
  const settled = recent.some(({ gap }) => gap > acuteDays);
  const before = settled ? [] : earlier.filter(({ gap }) => gap > chronicDays && gap <= mostDays.egfr).slice(0, 1);
  const higher = [...recent, ...before].find(({ value }) => latest.value <= (1 - fall) * value);
  if (!higher) return undefined;
  const advice = recent.includes(higher)
    ? "Repeat the test."
    : `Add a result from ${acuteDays + 1} to ${chronicDays} days before the latest that shows the new level, or repeat the test.`;
  return `eGFR has fallen by ${plain(fall * 100)}% or more since ${dayInWords(higher.day)}, so this could be acute kidney injury. ${advice}`;
}

/** A long run of very low eGFRs is the outcome itself. */
function kidneyFailure(days) {
  const { failureEgfr, chronicDays } = data.history;
  if (failureEgfr === null) return undefined;
  let end;
  for (const { gap, value } of days) {
    end = value < failureEgfr ? (end ?? gap) : undefined;
    if (gap - end > chronicDays) return `eGFR was under ${failureEgfr} for over ${chronicDays} days, which counts as kidney failure already.`;
  }
  return undefined;
}

/** Why an earlier result is left out, if it is. */
function whyUnused({ date }, latest, age) {
  const { daysPerYear, windowYears, adultAge } = data.history;
  if ((latest.date.day - date.day) / daysPerYear > windowYears) return `over ${years(windowYears)} before the latest`;
  return ageAt(age, date.day) < adultAge ? `before the age of ${adultAge}` : undefined;
}

/** Give the latest result its day's value, the results that are `used`, and its `trends`; or a problem. */
function summarize(latest, age) {
  const { field, entry } = latest;
  const earlier = latest.earlier.filter(({ missing }) => !missing).sort((a, b) => b.date.day - a.date.day);
  if ([latest, ...earlier].some(({ value }) => value === undefined) || boxesOf(latest).some(stops)) return;
  for (const row of earlier) row.unused = whyUnused(row, latest, age);
  latest.used = [latest, ...earlier.filter(({ unused }) => !unused)];
  const days = dailyValues(latest.used);
  const isEgfr = field.input.name === "egfr";
  if (latest.used.length > 1 && latest.used[1].date.day === days[0].day) {
    latest.value = days[0].value;
    latest.derived = `${inputInWords(latest)}, the ${isEgfr ? "mean" : "median"} of that day’s results`;
  }
  if (isEgfr) latest.problem = suddenFall(days) ?? kidneyFailure(days);

  const trend = weightedTrend(days, days.map(({ value }) => (isEgfr ? value : Math.log(Math.max(value, data.history.acrFloor)))));
  // A mean of logarithms is told as an ACR, in the form's unit if that is one of ACR.
  const shown = isEgfr ? {} : { logarithm: true, unit: entry.via ? [field.input.unit, 1] : latest.unit };
  latest.trends = field.trends.map((own) => ({ field: own, entry: {}, value: trend[data.history.parts[own.input.name]], ...shown }));
  for (const each of latest.trends) {
    checkScope(each);
    latest.problem ??= each.problem;
  }
}
