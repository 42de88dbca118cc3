// The outcome, which stands just under the switches: what a flip changed, and what is known of the code.

// For each status of a verdict: its colour, its sign, its words, and what they mean.
const STATUSES = {
  proved: ["right", "✓", "proved", "Each step of your rules is right for all inputs."],
  tested: ["right", "✓", "tested, not proved", "The code did what its IR does on every input that was tried. Others were not tried."],
  idle: ["unsure", "?", "rule never fired", "A rule of yours changed nothing here, so this says nothing about it."],
  "not checked": ["unsure", "?", "not checked", "Nothing is known to be wrong, but nothing shows it to be right."],
  wrong: ["wrong", "✗", "wrong code", "On this input the code does not do what its IR does."],
  stopped: ["wrong", "✗", "stopped", "The compiler gave up."],
};
const AUDIT_STATUSES = {
  proved: ["right", "✓", "proved", "Each DAG that LLVM printed refines the one before it, up to selection."],
  unknown: ["unsure", "?", "unknown", "The audit refuted nothing, but did not prove everything."],
  refuted: ["wrong", "✗", "refuted", "On some input, a DAG that LLVM printed does not do what the one before it does."],
};

class Status {
  constructor(viewer) {
    this.viewer = viewer;
    this.element = h("div.status", { role: "status" });
  }

  showVerdicts(verdicts) {
    if (verdicts === this.verdicts && this.viewer.overview === this.overview) return;
    Object.assign(this, { verdicts, overview: this.viewer.overview });
    this.show();
  }

  // A side's audit stands in for its verdict. If LLVM stopped, both have something to say.
  show() {
    const { verdicts, overview, viewer: { sides, backend, left, audits } } = this;
    const look = (verdict) => STATUSES[verdict.idle && verdict.status === "tested" ? "idle" : verdict.status];
    const known = [
      ...audits.map((audit, side) => audit && { ...audit, side, look: AUDIT_STATUSES[audit.status], isAudit: true }),
      ...verdicts.map((verdict, side) => verdict && { ...verdict, side, look: look(verdict) }),
    ].filter(Boolean);
    sides.forEach((side) => fill(side.verdict));
    for (const { side, look: [kind, sign, words, meaning] } of known) {
      fill(sides[side].verdict, h(`b.${kind}`, { title: meaning }, `${sign} ${words.split(",")[0]}`));
    }
    const telling = known.filter(({ side, look: [kind] }) => side === overview.main || kind === "wrong");
    const isChecked = overview.sourceName === "IR";
    const work = !verdicts.length && isChecked ? "Running the code to check its behaviour…"
      : !audits.length && overview.willAudit && "Auditing LLVM's steps…";
    const pending = backend.hasKernel && work && h("div.muted", {}, work);
    const notice = overview.notice && h("div.wrong", {}, overview.notice);
    fill(this.element, notice, this.difference(), pending, telling.map((verdict) => this.headline(verdict)), this.notes());

    const checked = known.filter(({ status }) => status !== "stopped").reverse(); // the present run first
    left.set("Check", checked.some(({ text }) => text.includes("\n")) && checked.map((verdict) => this.details(verdict)));
    left.suggest(checked.some(({ side, status }) => side === overview.main && status === "wrong") && "Check");
  }

  headline({ side, step, status, idle, isAudit, text, look: [kind, sign, words, meaning] }) {
    const { viewer, overview } = this;
    const canGo = viewer.steps[side].some(({ index }) => index === step);
    const label = status === "stopped" ? "Go to the last step" : "Go to the first wrong step";
    const [first, ...rest] = text.split("\n");
    const lines = status === "wrong" || isAudit ? [first] : status === "proved" || idle ? [...rest, first] : [first, ...rest];
    const sentence = lines.map((line) => line.trim().replace(/^not checked: /, "")).join(" · ");
    const title = `${sign} ${overview.sides.length > 1 ? `${overview.sides[side].title}: ` : ""}${isAudit && overview.sides.length < 2 ? "audit: " : ""}${words}: `;
    return h(`div.verdict.${kind}`, {},
      h("span", { title: `${meaning}\n${text}` }, h("b", {}, title), sentence),
      canGo && button(label, "", () => viewer.go({ side, step })),
      rest.length > 0 && button("Details", "", () => viewer.left.choose("Check")));
  }

  details({ side, text, look: [kind, sign, words, meaning] }) {
    const title = this.overview.sides.length > 1 && `${this.overview.sides[side].title}: `;
    return h("div.declined", {}, h(`b.${kind}`, {}, `${sign} `, title, words), ". ", meaning, h("pre", {}, text));
  }

  difference() {
    const { counts, fork, main, secondDump } = this.overview;
    if (!main) return null;
    const changed = counts.filter(([name, a, b]) => b !== undefined && a !== b && !["steps", "missed"].includes(name));
    const summary = changed.map(([name, a, b]) => `${name} ${a} → ${b}`).join(" · ");
    const same = fork ? counts[0]?.length > 2 && "The counts are the same." : `${secondDump ? "Both dumps have the same DAGs" : "Both runs take the same steps"}, but for node numbers.`;
    return h("div.difference", {},
      h("span", {}, summary && h("b", {}, summary, fork ? "" : ". "), (!summary || !fork) && same, secondDump && fork && this.forkPlace(fork)),
      fork && button("Go to the first difference", "", () => this.viewer.go(fork)));
  }

  forkPlace({ side, step }) {
    const { fn, block, phase } = this.viewer.steps[side].find(({ index }) => index === step);
    const place = [fn && `@${fn}`, block && blockName(block)].filter(Boolean).join(" ");
    return ["The dumps first differ in ", h("b", {}, phase), place && [" of ", h("code", {}, place)], "."];
  }

  // Such as the lines of a dump that could not be read.
  notes() {
    const { sides } = this.overview;
    const named = ({ title, notes }) => notes.map((note) => (this.overview.secondDump ? `${title}: ${note}` : note));
    const notes = sides.flatMap(named);
    const partial = sides.filter((side) => side.steps.length < side.total);
    return [
      notes.length > 0 && h("div.notes", {}, notes.map((note) => h("div", {}, "⚠ ", prose(note)))),
      partial.map((side) => h("div.muted", {}, `This page holds ${side.steps.length} of ${side.title}'s ${side.total} steps, with the end of every phase.`)),
    ];
  }
}
