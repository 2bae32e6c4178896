// One test's results over time, as a picture and as a table.

const POINT_BYTES = 7;
const PLOT = { width: 400, height: 140, left: 36, right: 392, top: 8, bottom: 120 };

function resultsOf(chart, row) {
  chart.points ??= new DataView(unpack(chart.results));
  chart.lasts ??= new Uint32Array(unpack(chart.ends));
  const found = [];
  for (let at = (row ? chart.lasts[row - 1] : 0) * POINT_BYTES; at < chart.lasts[row] * POINT_BYTES; at += POINT_BYTES) {
    const day = DATA.day - chart.points.getUint16(at, true);
    found.push({ day, inHospital: chart.points.getUint8(at + 2), value: chart.points.getFloat32(at + 3, true) });
  }
  return found;
}

function plot(chart, results) {
  const scale = chart.logarithmic ? (value) => Math.log(Math.max(value, 0.1)) : (value) => value;
  const marks = [...chart.lines, ...results.map((each) => each.value)].map(scale);
  const [least, most] = [Math.min(...marks), Math.max(...marks)], margin = 0.06 * (most - least);
  const x = (day) => PLOT.right - ((DATA.day - day) / DATA.chartDays) * (PLOT.right - PLOT.left - 6);
  const y = (value) => PLOT.bottom - ((scale(value) - least + margin) / (most - least + 2 * margin)) * (PLOT.bottom - PLOT.top);
  const [first, last] = [results[0], results.at(-1)];
  const label = `${chart.title}, from ${figure(first.value)} on ${asDate(first.day)} to ${figure(last.value)} on ${asDate(last.day)}`;
  const picture = svg("svg", { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "img", "aria-label": label });
  for (const line of chart.lines) {
    picture.append(
      svg("line", { x1: PLOT.left, x2: PLOT.right, y1: y(line), y2: y(line) }),
      svg("text", { x: PLOT.left - 4, y: y(line) + 4, "text-anchor": "end" }, line),
    );
  }
  for (let year = Number(asDate(DATA.day).slice(0, 4)), at; (at = x(Date.UTC(year) / DAY_MS)) >= PLOT.left; year--) {
    picture.append(
      svg("line", { x1: at, x2: at, y1: PLOT.top, y2: PLOT.bottom + 4 }),
      svg("text", { x: Math.min(at, PLOT.right - 8), y: PLOT.height - 3, "text-anchor": "middle" }, year),
    );
  }
  const points = results.filter((each) => !each.inHospital).map((each) => `${x(each.day)},${y(each.value)}`);
  picture.append(svg("polyline", { points: points.join(" ") }));
  for (const { day, value, inHospital } of results) {
    const place = { cx: x(day), cy: y(value), r: 3, class: inHospital ? "hospital" : "" };
    picture.append(svg("circle", place, svg("title", {}, `${figure(value)} on ${asDate(day)}`)));
  }
  return picture;
}

function chartOf(chart, row) {
  const results = resultsOf(chart, row);
  const heading = html("h3", {}, `${chart.title} `, html("span", { class: "quiet" }, chart.unit));
  if (!results.length) return [heading, html("p", { class: "quiet" }, `No exact result in the last ${DATA.chartSpan.replace(/^1 /, "")}.`)];
  const hollow = results.some((each) => each.inHospital) ? " (hollow points are not an outpatient’s)" : "";
  const listed = results.map((each) => `${asDate(each.day)}: ${figure(each.value)}${each.inHospital ? ", not an outpatient’s" : ""}`);
  const lines = html("ul", {}, ...listed.reverse().map((line) => html("li", {}, line)));
  return [heading, plot(chart, results), html("details", {}, html("summary", {}, `List the ${chart.title} results${hollow}`), lines)];
}
