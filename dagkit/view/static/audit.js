// What the audit of real LLVM's steps found: on the phases, above a picture, and on its nodes.

const FINDINGS = { // the worst first
  refuted: ["wrong", "✗"],
  unknown: ["unsure", "?"],
  proved: ["right", "✓"],
};
const MAX_VALUE = 24; // letters, on a node

// The worst finding on a phase of a block.
function findingOn(audit, fn, block, phase) {
  const own = audit?.findings.filter((finding) => finding.function === fn && finding.block === block && finding.phase === phase);
  return Object.keys(FINDINGS).map((status) => own?.find((finding) => finding.status === status)).find(Boolean);
}

// What there is to say of the step on show, if anything.
function auditRemark(audit, panel) {
  const [values, findings] = [audit?.values[panel?.index], audit?.findings ?? []];
  const finding = findings.find(({ wrong }) => wrong === panel?.index) ?? findings.find(({ printed }) => printed === panel?.index);
  const inputs = values?.given ? ["With ", h("code", {}, values.given)] : "On any input";
  if (values?.outcome) {
    const { what, expected, got } = values.outcome;
    const title = finding.wrong === finding.printed || finding.printed === panel.index ? "This DAG is wrong." : "This rewrite is wrong.";
    const harm = expected ? [what, " should be ", h("code", {}, expected), ", and is ", h("code", {}, got)] : [what, got && `: ${got}`];
    return h("div.wrong", {}, h("b", {}, `✗ ${title} `), inputs, ", ", harm, ".");
  }
  if (values) return h("div", {}, h("b", {}, "The DAG before the fault. "), inputs, ", the nodes have the values on their tags.");
  if (finding?.status === "proved") return h("div.right", {}, h("b", {}, "✓ proved: "), "this DAG refines the one printed before it.");
  return finding && h("div.unsure", {}, h("b", {}, `${FINDINGS[finding.status][1]} ${finding.status}: `), finding.reason);
}

// A node's value in the counterexample, with what it was before the fault if that differs.
function valueOf(values, id) {
  const [now, was] = [values?.nodes[id], values?.was[id]];
  return now !== undefined && { now, was, text: was === undefined ? now : `${was} → ${now}` };
}

// A tag on the lower right corner of each box that has a value. `skips` names the boxes that hold several nodes.
function tagBoxes(svg, values, skips) {
  svg.querySelectorAll(".dk-tag").forEach((tag) => tag.remove());
  for (const box of values ? svg.querySelectorAll("[data-box]") : []) {
    const value = !skips?.[box.dataset.box] && valueOf(values, box.dataset.box);
    if (!value) continue;
    const corners = [...box.querySelectorAll("polygon")].flatMap((polygon) => [...polygon.points]);
    const [right, bottom] = ["x", "y"].map((axis) => Math.max(...corners.map((corner) => corner[axis])));
    const whole = value.text.length > MAX_VALUE ? value.now : value.text;
    const text = `= ${whole.length > MAX_VALUE ? `${whole.slice(0, MAX_VALUE - 1)}…` : whole}`;
    const [width, color] = [text.length * 6.1 + 6, value.was === undefined ? "pick" : "deleted"];
    const [x, y] = [right - width + 3, bottom - 1];
    const frame = shape("rect", { x, y, width, height: 13, rx: 4, fill: `var(--dk-${color}-fill)`, stroke: `var(--dk-${color})` });
    const label = shape("text", { x: x + 3, y: y + 10, "font-size": 10, fill: "var(--dk-ink)" }, text);
    box.parentNode.append(shape("g", { class: "dk-tag", "data-of": box.dataset.box }, frame, label));
  }
}
