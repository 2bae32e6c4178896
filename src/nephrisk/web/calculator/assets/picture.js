// The two risks against each other, after Figure 4 of the KDpredict paper.

const MARGIN = { left: 58, right: 18, top: 26, bottom: 64 };
const LABEL_HEIGHT = 17;

/** An axis from 0 to a round number past `most`, between two positions on the page. */
function axis(most, from, to) {
  const step = [2, 5, 10, 20].find((each) => most * 105 <= each * 6) ?? 20;
  const end = Math.min(Math.ceil((most * 105) / step) * step, 100);
  return {
    end: end / 100,
    ticks: times(end / step + 1, (at) => (at * step) / 100),
    at: (risk) => from + ((to - from) * risk * 100) / end,
  };
}

const overlap = (a, b) =>
  Math.max(Math.min(a.right, b.right) - Math.max(a.left, b.left), 0) *
  Math.max(Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top), 0);
const box = (x, y, halfWidth, halfHeight) => ({
  left: x - halfWidth, right: x + halfWidth, top: y - halfHeight, bottom: y + halfHeight,
});

/** The spot near a point where its label is inside the frame and covers the least. It is added to `taken`. */
function freeSpot(point, halfWidth, frame, taken) {
  const spots = times(16, (at) => 5 + 5 * at).flatMap((gap) =>
    [0, 4, 7, 3, 1, 5, 2, 6].map((eighth) => {
      const [right, up] = [Math.cos, Math.sin].map((part) => part((eighth * Math.PI) / 4));
      const start = { x: point.x + right * gap, y: point.y - up * gap };
      const [x, y] = [start.x + Math.round(right) * halfWidth, start.y - (Math.round(up) * LABEL_HEIGHT) / 2];
      const area = box(x, y, halfWidth, LABEL_HEIGHT / 2);
      const outside = overlap(area, area) - overlap(area, frame);
      return { x, y, start, area, cost: gap + outside + sum(taken.map((other) => overlap(area, other))) };
    }),
  );
  const best = spots.reduce((a, b) => (b.cost < a.cost - 1e-6 ? b : a));
  taken.push(best.area);
  return best;
}

/** Runs of points that lie too close together for a label each. */
function crowds(points) {
  const runs = [];
  for (const point of points) {
    const last = runs.at(-1)?.at(-1);
    if (last && Math.hypot(point.x - last.x, point.y - last.y) < LABEL_HEIGHT) runs.at(-1).push(point);
    else runs.push([point]);
  }
  return runs;
}

function picture(outcomes, kfre, width) {
  const { thresholds } = data.picture;
  const { horizons } = data.model;
  const [across, up] = [data.picture.across, data.picture.up].map((name) => {
    const { risks, lower = risks, upper = risks } = outcomes.get(name);
    return { risks, lower, upper, title: data.outcomes.find((outcome) => outcome.name === name).title };
  });
  const height = Math.max(Math.round(width * 0.66), 370);
  const below = MARGIN.bottom + (kfre.risks.length ? 12 : 0);
  const frame = { left: MARGIN.left, right: width - MARGIN.right, top: MARGIN.top, bottom: height - below };
  const most = (risks, lines) => Math.max(...risks, ...lines.map(([, risk]) => risk * 1.15), 0.05);
  // The KFRE has no say in the scale: it can be so high that the patient's own diamonds would vanish.
  const x = axis(most(across.upper, thresholds.across), frame.left, frame.right);
  const y = axis(most(up.upper, thresholds.up), frame.bottom, frame.top);

  // A year that has thresholds shares their color.
  const tone = (horizon) => `tone-${thresholds.across.findIndex(([year]) => year === horizon) + 1}`;
  const line = (x1, y1, x2, y2, kind) => svg("line", { x1, y1, x2, y2, class: kind });
  const text = (words, left, top, anchor, kind = "") =>
    svg("text", { x: left, y: top, "text-anchor": anchor, class: kind }, words);
  const share = (risk) => `${plain(risk * 100)}%`;
  const taken = [];
  const label = (words, left, top, anchor, kind) => {
    const half = words.length * 3.3;
    taken.push(box(left + { start: half, middle: 0, end: -half }[anchor], top - 4, half, 8));
    return text(words, left, top, anchor, `halo ${kind}`);
  };

  const grid = [
    ...x.ticks.flatMap((tick) => [
      line(x.at(tick), frame.top, x.at(tick), frame.bottom, tick ? "grid" : "axis"),
      text(share(tick), x.at(tick), frame.bottom + 18, "middle"),
    ]),
    ...y.ticks.flatMap((tick) => [
      line(frame.left, y.at(tick), frame.right, y.at(tick), tick ? "grid" : "axis"),
      text(share(tick), frame.left - 6, y.at(tick) + 4, "end"),
    ]),
    text(across.title, (frame.left + frame.right) / 2, height - 6, "middle", "title"),
    svg("g", { transform: `translate(12 ${(frame.top + frame.bottom) / 2}) rotate(-90)` },
      text(up.title, 0, 0, "middle", "title")),
  ];

  const named = (horizon, risk) => `${share(risk)} at ${years(horizon)}`;
  const lines = [
    // The line that is further left reaches higher, so that its label passes above the other's.
    ...[...thresholds.across].sort((a, b) => b[1] - a[1]).flatMap(([horizon, risk], at) => {
      const top = frame.top - 14 * at;
      const fits = x.at(risk) + 95 < width;
      return [
        line(x.at(risk), top - 11, x.at(risk), frame.bottom, `threshold ${tone(horizon)}`),
        label(named(horizon, risk), x.at(risk) + (fits ? 4 : -4), top - 2, fits ? "start" : "end", tone(horizon)),
      ];
    }),
    ...thresholds.up.flatMap(([horizon, risk]) => [
      line(frame.left, y.at(risk), frame.right, y.at(risk), `threshold ${tone(horizon)}`),
      label(named(horizon, risk), frame.right - 3, y.at(risk) - 5, "end", tone(horizon)),
    ]),
  ];

  // Under the axis, where they hide no diamond. The first label runs left and the second right, so they never meet.
  const arrows = kfre.risks.flatMap((risk, at) => {
    const [left, tip, words] = [x.at(risk), frame.bottom + 23, `KFRE ${plain(kfre.horizons[at])} y`];
    if (risk > x.end) return [text(`${words}: ${percent(risk)} →`, width, tip + (at ? 28 : 13), "end", "kfre")];
    const fits = left + 62 < width;
    return [
      svg("path", { d: `M${left - 1} ${frame.bottom - 4}h2v8h-2zM${left} ${tip}l4 8h-3v7h-2v-7h-3z`, class: "kfre" }),
      at > 0 && fits
        ? text(words, left + 6, tip + 13, "start", "kfre")
        : text(words, left + (at ? 8 : -6), tip + (at ? 28 : 13), "end", "kfre"),
    ];
  });

  const points = horizons.map((horizon, at) => ({ horizon, x: x.at(across.risks[at]), y: y.at(up.risks[at]) }));
  const diamonds = points.map((point, at) => {
    const [left, right] = [across.lower[at], across.upper[at]].map(x.at);
    const [bottom, top] = [up.lower[at], up.upper[at]].map(y.at);
    // A label may lie on a large diamond, but would hide a small one.
    const small = right - left < 140 || bottom - top < 60;
    const area = { left: left - 1, right: right + 1, top: top - 1, bottom: bottom + 1 }; // with one interval, it is a bar
    taken.push(box(point.x, point.y, 5, 5), ...(small ? [area] : []));
    const corners = [left, point.y, point.x, top, right, point.y, point.x, bottom];
    return svg("polygon", { points: corners.join(" "), class: `diamond ${tone(point.horizon)}` });
  });
  const marks = crowds(points).map((crowd) => {
    const [first, point] = [crowd[0], crowd.at(-1)];
    const words = first === point ? `Year ${plain(point.horizon)}` : `Years ${plain(first.horizon)} to ${plain(point.horizon)}`;
    const spot = freeSpot(point, 3.6 * words.length + 3, frame, taken);
    return svg("g", { class: `mark ${tone(first === point && point.horizon)}` },
      line(point.x, point.y, spot.start.x, spot.start.y, "leader"),
      text(words, spot.x, spot.y + 4.3, "middle", "halo"),
      crowd.map((each) => svg("circle", { cx: each.x, cy: each.y, r: 3.2, class: tone(each.horizon) })));
  });
  const path = svg("polyline", { points: points.flatMap((point) => [point.x, point.y]).join(" "), class: "path" });

  const [failure, death] = [across, up].map(({ title, risks }) => `${title.toLowerCase()} ${percent(risks.at(-1))}`);
  const description = `By ${years(horizons.at(-1))}: ${failure}, ${death}. The table gives every number.`;
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": description },
    grid, diamonds, lines, path, arrows, marks);
}
