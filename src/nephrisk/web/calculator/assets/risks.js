// A Model's arithmetic, for one patient. It follows stats/{terms,forms,hazards,intervals,links}.py and model/content.py.

const sum = (values) => values.reduce((total, value) => total + value, 0);
const dot = (weights, values) => sum(values.map((value, at) => weights[at] * value));
const clip = (x, low, high) => Math.min(Math.max(x, low), high);
const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const cutsPassed = (cuts, x) => cuts.filter((cut) => cut <= x).length;

const boundedExp = (x) => Math.exp(clip(x, -data.logLimit, data.logLimit));
const cloglog = (risk) => Math.log(-Math.log1p(-clip(risk, 1e-15, 1 - 1e-15)));
const INVERSE_LINKS = {
  identity: (x) => clip(x, 0, 1),
  logit: (x) => 1 / (1 + boundedExp(-x)),
  cloglog: (x) => -Math.expm1(-boundedExp(x)),
};

/** An array's last axis, at the given place on the others. */
function row({ values, shape }, ...place) {
  const length = shape.at(-1);
  const start = length * place.reduce((offset, at, axis) => offset * shape[axis] + at, 0);
  return values.subarray(start, start + length);
}

const OPS = {
  log: ({ floor }, [x]) => Math.log(Math.max(x, floor)),
  clip: ({ low, high }, [x]) => clip(x, low ?? -Infinity, high ?? Infinity),
  scale: ({ center, scale }, [x]) => (x - center) / scale,
  cut: ({ cuts, values }, [x]) => values[cutsPassed(cuts, x)],
  sum: ({ weights, constant }, xs) => xs.reduce((total, x, at) => total + weights[at] * x, constant),
  product: (_, xs) => xs.reduce((product, x) => product * x),
  spline({ knots, index }, [x]) {
    const [knot, beforeLast, last] = [knots[index], ...knots.slice(-2)];
    const inside = Math.min(x, last);
    const [rise, fall] = [Math.max(inside - knot, 0), Math.max(inside - beforeLast, 0)];
    const curve = rise * rise * rise - fall * fall * fall * ((last - knot) / (last - beforeLast));
    const line = (x - inside) * (3 * (last - knot) * (beforeLast - knot));
    const span = last - knots[0];
    return (curve + line) / (span * span);
  },
};

const centered = ({ terms, centers }, columns) => terms.map((name, at) => columns.get(name) - centers[at]);
const formRisks = (form, columns) => FORMS[form.kind](form, columns);

// Each gives risks by cause and horizon.
const FORMS = {
  cox(form, columns) {
    const [causes, strata, steps] = form.hazards.shape;
    const stratum = form.stratum === null ? 0 : columns.get(form.stratum);
    if (!times(strata, Number).includes(stratum)) return times(causes, () => form.horizon_steps.map(() => NaN));
    const x = centered(form, columns);
    const curves = times(causes, () => [0]);
    let survival = 1;
    for (let step = 0; step < steps; step++) {
      const { coefficients } = form.later_periods.findLast(({ start }) => start <= step) ?? form;
      const relative = times(causes, (cause) => boundedExp(dot(row(coefficients, cause), x)));
      const hazards = relative.map((ratio, cause) => row(form.hazards, cause, stratum)[step] * ratio);
      const total = Math.max(sum(hazards), 1e-300);
      const leaving = survival * -Math.expm1(-total);
      curves.forEach((curve, cause) => curve.push(curve[step] + hazards[cause] * (leaving / total)));
      survival -= leaving;
    }
    return curves.map((curve) => form.horizon_steps.map((step) => Math.min(curve[step], 1)));
  },

  forest(form, columns) {
    const [feature, threshold, child] = [form.feature.values, form.threshold.values, form.child.values];
    const x = form.terms.map((name) => columns.get(name));
    const leaves = Array.from(form.roots.values, (node) => {
      while (feature[node] >= 0) node = child[node] + (x[feature[node]] >= threshold[node]);
      return child[node];
    });
    const [, causes, horizons] = form.leaves.shape;
    const totals = times(causes, (cause) =>
      times(horizons, (at) => sum(leaves.map((leaf) => row(form.leaves, leaf, cause)[at]))),
    );
    const trees = Math.max(sum(totals.map((risks) => risks.at(-1))), leaves.length);
    return totals.map((risks) => risks.map((total) => total / trees));
  },

  linear: ({ score, link, intercepts }, columns) => [
    intercepts.map((intercept) => INVERSE_LINKS[link](intercept + columns.get(score))),
  ],

  mix({ weights, members }, columns) {
    const each = members.map((member) => formRisks(member, columns));
    const mean = (cause, at) => Math.min(dot(weights, each.map((risks) => risks[cause][at])), 1);
    const causes = Math.min(...each.map((risks) => risks.length));
    return times(causes, (cause) => each[0][0].map((_, at) => mean(cause, at)));
  },
};

/** A temporal recalibration changes each cause's hazard, which is constant between horizons. */
function withNewHazards(changes, risks) {
  if (!changes.length) return risks;
  const result = changes.map(() => []);
  let [before, free] = [0, 1];
  for (let at = 0; at < risks[0].length; at++) {
    const gains = risks.map((own) => Math.max(own[at] - (own[at - 1] ?? 0), 0));
    const soFar = -Math.log(Math.max(1 - sum(risks.map((own) => own[at])), 1e-12));
    const hazards = changes.map(({ intercepts, slope }, cause) => {
      const old = (Math.max(soFar - before, 0) * gains[cause]) / Math.max(sum(gains), 1e-300);
      return Math.min(boundedExp(intercepts[at] + slope * Math.log(Math.max(old, 1e-6))), 100);
    });
    const leaving = free * -Math.expm1(-sum(hazards));
    result.forEach((own, cause) => own.push(Math.min((own[at - 1] ?? 0) + (leaving * hazards[cause]) / sum(hazards), 1)));
    [before, free] = [soFar, free * Math.exp(-sum(hazards))];
  }
  return result;
}

/** Recalibrated risks never fall with time and, as they compete, add up to at most 1. */
function recalibrated(changes, risks) {
  if (!changes.some(Boolean)) return risks;
  const wanted = changes.map((change, cause) =>
    risks[cause].map((risk, at) =>
      change ? INVERSE_LINKS.cloglog(change.intercepts[at] + change.slope * cloglog(risk)) : risk,
    ),
  );
  const result = changes.map(() => []);
  let soFar = changes.map(() => 0);
  for (let at = 0; at < risks[0].length; at++) {
    const gains = soFar.map((risk, cause) => Math.max(wanted[cause][at] - risk, 0));
    const share = Math.min(1, Math.max(1 - sum(soFar), 0) / Math.max(sum(gains), 1e-300));
    soFar = soFar.map((risk, cause) => risk + gains[cause] * share);
    soFar.forEach((risk, cause) => result[cause].push(Math.min(risk, 1)));
  }
  return result;
}

function bounds(variance, columns, risks) {
  const z = [1, ...centered(variance, columns)];
  const margins = risks.map((risk, at) => {
    const correction = clip(dot(row(variance.correction, at), [...z, cloglog(risk)]), ...row(variance.limits, at));
    const squares = sum(z.map((_, line) => dot(row(variance.factor, at, line), z) ** 2));
    const added = times(variance.recalibration ? 2 : 0, (line) => dot(row(variance.recalibration, at, line), [1, cloglog(risk)]) ** 2);
    return data.z95 * Math.sqrt(squares * Math.exp(correction) + sum(added));
  });
  const [lower, upper] = [-1, 1].map((side) =>
    risks.map((risk, at) => INVERSE_LINKS.cloglog(cloglog(risk) + side * margins[at])),
  );
  return {
    lower: risks.map((risk, at) => Math.min(Math.max(...lower.slice(0, at + 1)), risk)),
    upper: risks.map((risk, at) => Math.max(Math.min(...upper.slice(at)), risk)),
  };
}

/** Each outcome's {risks, lower, upper} by horizon, and the points; or null if the Model has no answer. */
function predict(model, inputs) {
  const columns = new Map(inputs);
  for (const [name, { value, indicator }] of model.optional) {
    if (columns.get(indicator) === Number(inputs.has(name))) return null; // inputs that share one go together
    columns.set(indicator, Number(!inputs.has(name))).set(name, inputs.get(name) ?? value);
  }
  for (const term of model.terms) {
    columns.set(term.name, OPS[term.op](term, [term.of].flat().map((name) => columns.get(name))));
  }
  const outcomes = new Map();
  for (const part of model.parts) {
    const changes = part.outcomes.map((name) => model.outcomes[name].recalibration);
    const found = recalibrated(changes, withNewHazards(part.hazards, formRisks(part.form, columns)));
    part.outcomes.forEach((name, cause) => {
      const { variance } = model.outcomes[name];
      outcomes.set(name, { risks: found[cause], ...(variance && bounds(variance, columns, found[cause])) });
    });
  }
  const numbers = [...columns.values(), ...[...outcomes.values()].flatMap(Object.values).flat()];
  return numbers.every(Number.isFinite) ? { outcomes, points: model.scale && columns.get(model.scale.term) } : null;
}
