// Getting about: the function, the block, the phases, the slider and the list of steps.

const PHASE_HELP = {
  ir: "Passes over the IR, before there is any DAG",
  build: "Each IR instruction becomes nodes",
  combine: "Rules simplify the DAG",
  "legalize-types": "Types that the target lacks are replaced",
  "combine-lt": "Rules tidy up after type legalization",
  legalize: "Operations that the target lacks are replaced",
  combine2: "Rules tidy up after legalization",
  select: "Nodes become machine instructions",
  schedule: "The instructions are put in order",
  machine: "Passes over the machine code",
};
const LISTED = 150; // groups of steps on either side of the current one

class Timeline {
  constructor(go) {
    this.go = (step, wholePhase = false) => step && go({ side: step.side, step: step.index, whole_phase: wholePhase });
    this.functions = h("select", { title: "Function", onchange: () => this.jump({ fn: this.functions.value }) });
    this.blocks = h("select", { title: "Block", onchange: () => this.jump({ block: this.blocks.value }) });
    this.slider = h("input", { type: "range", title: "Step", min: 0, oninput: () => this.moveTo(+this.slider.value) });
    this.back = button("◀", "Previous step (←)", () => this.move(-1));
    this.forth = button("▶", "Next step (→)", () => this.move(1));
    this.counter = h("span.counter");
    this.phases = h("div.phases");
    this.list = h("div.steps");
    this.controls = [this.functions, this.blocks, this.back, this.slider, this.forth, this.counter];
  }

  // `steps` are all of the side that is being stepped through. `phase` is where the learner is.
  show(steps, otherSteps, index, phase, { phases, isMixed }, audit) {
    Object.assign(this, { steps, otherSteps, isMixed, audit });
    this.step = steps.find((step) => step.index === index);
    this.path = steps.filter((step) => step.fn === this.step?.fn);
    this.at = this.path.indexOf(this.step);
    this.phase = phase;
    const names = (list, key) => [...new Set(list.map((step) => step[key]))].filter(Boolean);
    const blocks = names([...this.path, ...otherSteps.filter((step) => step.fn === this.step?.fn)], "block");
    this.block = this.step?.block || (blocks.includes(this.block) ? this.block : blocks[0]);
    setOptions(this.functions, names(steps, "fn").map((name) => [name, `@${name}`]), this.step?.fn);
    setOptions(this.blocks, blocks.map((name) => [name, blockName(name)]), this.block);
    this.functions.hidden = !this.functions.length;
    this.blocks.hidden = blocks.length < 2;
    Object.assign(this.slider, { max: this.path.length - 1, value: this.at });
    this.back.ariaDisabled = this.at <= 0;
    this.forth.ariaDisabled = this.at >= this.path.length - 1;
    this.counter.textContent = this.step ? `step ${index} of ${steps.at(-1).index}` : "";
    fill(this.phases, phases.map((name) => this.phaseButton(name)));
    this.showList(blocks.length > 1);
  }

  // A phase in which only the other side does something leads to that side.
  phaseButton(phase) {
    const isHere = (step) => step.fn === this.step?.fn && step.phase === phase && (!step.block || step.block === this.block);
    const steps = [...this.otherSteps.filter(isHere), ...this.path.filter(isHere)];
    const help = `${PHASE_HELP[phase]}. ${steps.length ? "Click to see its outcome." : "It changes nothing here."}`;
    const element = button(phase, help, () => this.goToOutcome(this.path.some(isHere) ? this.path.filter(isHere) : steps));
    const finding = findingOn(this.audit, this.step?.fn, this.step?.block || this.block || "", phase);
    if (finding) {
      const [kind, sign] = FINDINGS[finding.status];
      element.append(" ", h(`b.${kind}`, {}, sign));
      element.title += `\nThe audit: ${[finding.status, finding.reason].filter(Boolean).join(", since ")}.`;
    }
    return Object.assign(element, { ariaLabel: phase, disabled: !steps.length, ariaCurrent: phase === this.phase });
  }

  // The last of a phase's steps. Real LLVM's machine code is like dagkit's first step, not its last.
  goToOutcome(steps) {
    this.go(this.isMixed && steps[0].phase === "machine" ? steps[0] : steps.at(-1), true);
  }

  showList(manyBlocks) {
    const groups = groupRepeats(this.path);
    const current = groups.findIndex((group) => group.includes(this.step));
    const items = [];
    let heading;
    for (const group of groups.slice(Math.max(0, current - LISTED), current + LISTED)) {
      const { phase, block } = group[0];
      const rules = [...new Set(group.map((step) => step.rule))].join(", ");
      const title = manyBlocks && block ? `${phase} · ${blockName(block)}` : phase;
      if (title !== heading) items.push(h("div.heading", {}, (heading = title)));
      const nth = group.indexOf(this.step) + 1;
      const count = group.length > 1 && h("span.times", {}, nth ? `${nth}/${group.length}` : `×${group.length}`);
      const item = button([h("span", {}, rules), count], rules, () => this.go(group[0]));
      items.push(Object.assign(item, { ariaCurrent: nth > 0, tabIndex: -1 }));
    }
    fill(this.list, items);
    reveal(this.list, this.list.querySelector("[aria-current=true]"));
  }

  move(by) {
    this.moveTo(this.at + by);
  }

  moveTo(position) {
    this.at = Math.max(0, Math.min(this.path.length - 1, position));
    this.go(this.path[this.at]);
  }

  // To the last step of the next phase, or of the previous one.
  movePhase(by) {
    const endsPhase = (step, at) => step.phase !== this.path[at + 1]?.phase;
    const ends = this.path.filter((step, at) => endsPhase(step, at) && Math.sign(at - this.at) === by);
    this.go(by > 0 ? ends[0] : ends.at(-1), true);
  }

  // To the same phase of another function or block, which only the other side may have. Says if it could.
  jump({ fn = this.step.fn, block }, steps = this.steps) {
    const has = (step) => step.fn === fn && (!block || step.block === block);
    const there = (steps.some(has) ? steps : this.otherSteps).filter((step) => step.fn === fn);
    if (!there.length) return false;
    block = (there.find((step) => step.block && step.block === block) ?? there.find((step) => step.block))?.block;
    const inPhase = (phase) => there.filter((step) => step.phase === phase && (step.block || block) === block);
    const phases = Object.keys(PHASE_HELP);
    const stays = fn !== this.step?.fn || this.step.block;
    const nearest = phases.slice(0, phases.indexOf(stays ? this.phase : "build") + 1).findLast((phase) => inPhase(phase).length);
    this.goToOutcome(nearest ? inPhase(nearest) : [there.find((step) => step.block === block) ?? there[0]]);
    return true;
  }
}

function blockName(name) {
  return name.startsWith("%") ? name : `%${name}`;
}

// A rule that fires again and again is one group. So are two or three that take turns for a while.
function groupRepeats(steps) {
  const isSame = (a, b) => b && a.rule === b.rule && a.phase === b.phase && a.block === b.block;
  const length = (start, period) => {
    let end = start + period;
    while (steps[end] && isSame(steps[end - period], steps[end])) end++;
    return period === 1 || end - start >= 4 * period ? end - start : 0;
  };
  const groups = [];
  for (let start = 0; start < steps.length; start += groups.at(-1).length) {
    groups.push(steps.slice(start, start + Math.max(...[1, 2, 3].map((period) => length(start, period)))));
  }
  return groups;
}
