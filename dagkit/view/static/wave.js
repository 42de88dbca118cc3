// The wave widget. Python sends a whole run; stepping through it needs no kernel.

const MIN_STEP_WIDTH = 0.4; // pixels; a longer run scrolls
const NAMED = 0.06; // the share of the timeline from which a visit to a block has room for its name

// What the instructions that steer a wave do. {0} is the first operand.
const MEANINGS = [
  [/^s_and_saveexec/, "Keeps only the lanes of {1} on, and saves the old exec in {0}."],
  [/^s_or_saveexec/, "Turns the lanes of {1} on too, and saves the old exec in {0}."],
  [/^s_andn2_saveexec/, "Runs those lanes of {1} that were off, and saves the old exec in {0}."],
  [/^s_or_b64 exec, exec/, "Adds the lanes of {2} to exec."],
  [/^s_andn2_b64 exec, exec/, "Takes the lanes of {2} out of exec."],
  [/^s_xor_b64 exec, exec/, "Flips the lanes of {2} in exec."],
  [/^s_or_b64/, "{0} gets the lanes that are in {1} or in {2}."],
  [/^s_and_b64/, "{0} gets the lanes that are in both {1} and {2}."],
  [/^s_andn2_b64/, "{0} gets the lanes of {1} that are not in {2}."],
  [/^s_xor_b64/, "{0} gets the lanes that are in just one of {1} and {2}."],
  [/^s_cbranch_execz/, "The whole wave jumps to {0} if no lane is on."],
  [/^s_cbranch_execnz/, "The whole wave jumps to {0} if any lane is on."],
  [/^s_c?branch/, "A jump is taken by the whole wave, or not at all."],
  [/^s_(setpc|endpgm)/, "The whole wave leaves."],
  [/^s_(waitcnt|nop)/, "Waits, and changes nothing."],
  [/^v_cmp/, "Each lane that is on sets or clears its own bit of {0}. The other bits become 0."],
  [/^v_read/, "Copies one lane's value to a scalar register."],
  [/^s_/, "A scalar instruction: it runs once, whichever lanes are on."],
  [/^/, "A vector instruction: it runs in each lane that is on."],
];

function meaning(text) {
  const operands = text.split(/,? /).slice(1);
  return MEANINGS.find(([pattern]) => pattern.test(text))[1].replace(/{(\d)}/g, (_, n) => operands[n]);
}

function execChange(before, after) {
  const changed = (bit) => [...after].flatMap((each, lane) => (each === bit && before[lane] !== bit ? [lane] : []));
  const say = (lanes, state) => {
    const who = lanes.length > 8 ? `${lanes.length} lanes go` : `Lanes ${lanes.join(", ")} go`;
    return lanes.length ? `${lanes.length === 1 ? `Lane ${lanes[0]} goes` : who} ${state}. ` : "";
  };
  return say(changed("0"), "off") + say(changed("1"), "on");
}

class Player {
  constructor(model) {
    this.model = model;
    this.slider = h("input", { type: "range", min: 0, title: "Instruction" });
    this.slider.oninput = () => this.go(this.slider.valueAsNumber);
    this.count = h("input.wave-count", { type: "number", min: 1, max: 64, title: "Number of lanes" });
    this.count.onchange = () => model.send({ lanes: this.count.valueAsNumber });
    for (const name of ["counter", "headline", "refusal", "lanes", "now", "code", "graph", "masks"]) {
      this[name] = h(`div.wave-${name}`);
    }
    this.refusal.role = "alert";
    const bar = h(
      "div.bar",
      {},
      button("Start", "First instruction (Home)", () => this.go(0)),
      button("◀", "Previous instruction (←)", () => this.go(this.step - 1)),
      button("▶", "Next instruction (→)", () => this.go(this.step + 1)),
      button("End", "Last instruction (End)", () => this.go(Infinity)),
      button("◀ exec", "Previous change of exec (Shift ←)", () => this.seek(-1)),
      button("exec ▶", "Next change of exec (Shift →)", () => this.seek(1)),
      this.slider,
      this.counter,
      h("label", {}, this.count, " lanes"),
    );
    const pane = (title, content) => h("div.wave-pane", {}, h("div.wave-title", {}, title), content);
    const panes = [pane("Code", this.code), pane("Blocks", this.graph), pane("Lane masks", this.masks)];
    const hint = h("div.wave-hint", {}, "Each row is a lane, and time runs to the right. ",
      h("span.wave-on", {}, "Blue"), " means that the lane is on. Click in the bars to go there, or edit an input.");
    this.busy = h("div.busy", { hidden: true }, "Running the wave…");
    this.body = h("div", {}, bar, this.refusal, this.lanes, hint, this.now, h("div.wave-panes", {}, panes));
    this.element = h("div.viewer.wave", { tabIndex: 0 }, this.headline, this.body, this.busy);
    this.element.dataset.lmSuppressShortcuts = true;
    this.element.onkeydown = (event) => this.press(event);
  }

  press(event) {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const end = { Home: 0, End: Infinity }[event.key];
    if (event.target.matches("input:not([type=range])")) return event.stopPropagation(); // or JupyterLab takes Enter
    if ((direction ?? end) === undefined) return;
    event.preventDefault();
    event.stopPropagation();
    if (direction && event.shiftKey) this.seek(direction);
    else this.go(end ?? this.step + direction);
  }

  clamp(step) {
    return Math.max(0, Math.min(step, this.run.moments.length - 1));
  }

  go(step) {
    this.model.set("step", this.clamp(step));
    this.model.save_changes();
  }

  execBefore(step) {
    return this.run.moments[step - 1]?.exec ?? "1".repeat(this.run.lanes.length);
  }

  // Go to the nearest moment in this direction that passes the test.
  seek(direction, test = (moment, step) => moment.exec !== this.execBefore(step)) {
    const { moments } = this.run;
    let step = this.step + direction;
    while (moments[step] && !test(moments[step], step)) step += direction;
    this.go(step);
  }

  // Go to the next time that an instruction runs, or else to the first.
  visit(at) {
    const steps = this.run.moments.flatMap((moment, step) => (moment.at === at ? [step] : []));
    if (steps.length) this.go(steps.find((step) => step > this.step) ?? steps[0]);
  }

  showRun() {
    const run = (this.run = this.model.get("run"));
    fill(this.headline, run.ok ? "✓ " : "✗ ", run.headline);
    this.headline.classList.toggle("dk-wave-wrong", !run.ok);
    fill(this.refusal);
    this.body.hidden = !run.moments;
    if (!run.moments) return;
    this.slider.max = run.moments.length - 1;
    this.count.value = run.lanes.length;
    this.showLanes();
    this.showCode();
    this.showStep();
  }

  showLanes() {
    const { lanes, parameters, inputs } = this.run;
    const column = (kind, title, cells) =>
      h(`div.wave-column.wave-${kind}`, {}, h("div.wave-head", { title }, title), cells);
    const texts = (text) =>
      lanes.map((lane, n) => h(`div.${lane.wrong ? "wave-wrong" : ""}`, { title: text(lane, n) }, text(lane, n)));
    const fields = (name, parameter) =>
      inputs.map((row, lane) => {
        const field = h("input", { value: row[parameter], title: `${name} of lane ${lane}` });
        field.onchange = () => this.model.send({ lane, parameter, text: field.value });
        return field;
      });
    const focused = [...this.lanes.querySelectorAll("input")].indexOf(document.activeElement);
    this.written = column("written", "", texts(() => ""));
    fill(
      this.lanes,
      column("number", "lane", texts((_, number) => `${number}`)),
      parameters.map((name, index) => column("input", name.slice(name.indexOf("%")), fields(name, index))),
      this.timeline(),
      this.written,
      column("result", "result", texts((lane) => (lane.wrong ? "✗ " : "") + lane.result)),
      column("result", "expected", texts((lane) => lane.expected)),
    );
    this.lanes.querySelectorAll("input")[focused]?.focus();
  }

  // A row for each lane, with a bar wherever it is on, under a strip of the blocks that the wave visits.
  timeline() {
    const { lanes, moments, visits, blocks } = this.run;
    const span = (spec, [start, length], text = "") => {
      const element = h(spec, { title: text }, length / moments.length > NAMED && text);
      element.style.left = `${(100 * start) / moments.length}%`;
      element.style.width = `${(100 * length) / moments.length}%`;
      return element;
    };
    this.cursor = span("div.wave-cursor", [0, 1]);
    const strip = h("div.wave-head", {}, visits.map((visit) => span("span", visit, blocks[visit[2]].name)));
    const rows = lanes.map((lane) => h("div.wave-lane", {}, lane.spans.map((each) => span("span", each))));
    const track = h("div.wave-column.wave-track", {}, strip, rows, this.cursor);
    track.style.minWidth = `${MIN_STEP_WIDTH * moments.length}px`;
    track.onpointerdown = track.onpointermove = (event) => {
      const { left, width } = track.getBoundingClientRect();
      if (event.buttons === 1) this.go(Math.floor(((event.clientX - left) / width) * moments.length));
    };
    return (this.time = h("div.wave-time", {}, track));
  }

  showCode() {
    this.graph.innerHTML = this.run.graph || "Too many blocks to draw.";
    this.lines = [];
    const rows = this.run.blocks.flatMap(({ name, label, code }, number) => {
      const [first, box] = [this.lines.length, this.graph.querySelector(`[id=block${number}]`)];
      box?.addEventListener("click", () => this.visit(first));
      const lines = code.map((text, index) => h("div.wave-line", { onclick: () => this.visit(first + index) }, text));
      this.lines.push(...lines.map((row) => ({ row, box, name })));
      return [h("div.wave-label", {}, name === label ? `${label}:` : `${label}:  ${name}`), ...lines];
    });
    fill(this.code, rows);
  }

  showStep() {
    const { moments, length } = this.run;
    if (!moments?.length) return;
    const step = (this.step = this.slider.value = this.clamp(this.model.get("step")));
    const moment = moments[step];
    const { row, box, name } = this.lines[moment.at];
    fill(this.counter, `${step + 1} of ${length > moments.length ? "the first " : ""}${moments.length}`);
    const change = h("b", {}, execChange(this.execBefore(step), moment.exec));
    const where = h("span.muted", {}, ` in ${name}`);
    fill(this.now, h("div", {}, h("code", {}, row.textContent), where), meaning(row.textContent), " ", change);

    this.element.querySelectorAll(".dk-wave-current").forEach((each) => each.classList.remove("dk-wave-current"));
    for (const each of [row, box]) each?.classList.add("dk-wave-current");
    reveal(this.code, row);
    if (box) keepInView(this.graph, box);
    this.cursor.style.left = `${(100 * step) / moments.length}%`;
    keepInView(this.time, this.cursor, ["left"]);

    const [head, ...cells] = this.written.children;
    fill(head, moment.register && `${moment.register} now`);
    cells.forEach((cell, lane) => {
      fill(cell, (cell.title = moment.values[lane] ?? ""));
      cell.className = moment.exec[lane] === "1" ? "" : "dk-wave-idle";
    });
    this.showMasks();
  }

  showMasks() {
    const { moments } = this.run;
    const saved = new Map();
    moments.slice(0, this.step + 1).forEach(({ masks, at }, step) => {
      for (const [name, bits] of Object.entries(masks)) saved.set(name, { bits, at, isNew: step === this.step });
    });
    const row = (name, bits, note, isNew) => {
      const lanes = [...bits].map((bit, lane) => h(`span.${bit === "1" ? "wave-on" : ""}`, {}, lane));
      const title = h("div", {}, h("code", {}, name), h("span.muted", {}, ` ${note}`));
      return h(`div.wave-mask.${isNew ? "wave-current" : ""}`, {}, title, h("div.wave-bits", {}, lanes));
    };
    const origin = (at) => `${this.lines[at].row.textContent.split(" ")[0]} in ${this.lines[at].name}`;
    const held = [...saved].filter(([, { bits }]) => bits);
    held.sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
    const { exec } = moments[this.step];
    fill(
      this.masks,
      row("exec", exec, "the lanes that are on", exec !== this.execBefore(this.step)),
      held.map(([name, { bits, at, isNew }]) => row(name, bits, origin(at), isNew)),
    );
    reveal(this.masks, [...this.masks.querySelectorAll(".dk-wave-current")].pop());
  }
}

// Scroll a pane, and never the page, to an element that has gone out of sight.
function keepInView(pane, element, sides = ["left", "top"]) {
  const [outer, inner] = [pane.getBoundingClientRect(), element.getBoundingClientRect()];
  for (const side of sides) {
    const size = side === "left" ? "width" : "height";
    const offset = inner[side] - outer[side];
    if (offset < 0 || offset + inner[size] > outer[size]) pane.scrollBy({ [side]: offset - outer[size] / 3 });
  }
}

function render({ model, el }) {
  const player = new Player(model);
  el.append(player.element);
  model.on("change:run", () => player.showRun());
  model.on("change:busy", () => (player.busy.hidden = !model.get("busy")));
  model.on("change:step", () => player.showStep());
  model.on("msg:custom", ({ refusal }) => fill(player.refusal, refusal && `Not run: ${refusal}.`));
  player.showRun();
  // An output is made before it is on the page, where it gets a size to scroll by.
  const resized = new ResizeObserver(() => player.showStep());
  resized.observe(el);
  return () => resized.disconnect();
}

export default { render };
