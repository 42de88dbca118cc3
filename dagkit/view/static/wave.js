// The wave widget. Python sends a whole run; stepping through it needs no kernel.

const MIN_STEP_WIDTH = 0.4; // pixels; a longer run scrolls
const LETTER_WIDTH = 6.2; // pixels, in the name of a block above the bars
const DENSE = 16; // with more lanes than this, the rows are lower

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
  const changed = (bit) => [...after].flatMap((state, lane) => (state === bit && before[lane] !== bit ? [lane] : []));
  const say = (lanes, state) => {
    const who = lanes.length > 8 ? `${lanes.length} lanes go` : `Lanes ${lanes.join(", ")} go`;
    return lanes.length ? `${lanes.length === 1 ? `Lane ${lanes[0]} goes` : who} ${state}. ` : "";
  };
  return say(changed("0"), "off") + say(changed("1"), "on");
}

// Each block has a colour, which names it wherever its name has no room.
function blockColor(number) {
  const hue = (number * 137.5 + 40) % 360;
  return `light-dark(hsl(${hue} 75% 80%), hsl(${hue} 45% 32%))`;
}

// When the kernel goes, the inputs go back to those that the results are for.
class WaveConnection extends Connection {
  end() {
    super.end();
    this.element.querySelectorAll("input[type=text]").forEach((field) => (field.value = field.dataset.run));
  }
}

class Player {
  constructor({ model, el }) {
    this.model = model;
    this.slider = h("input", { type: "range", min: 0, title: "Instruction" });
    this.slider.oninput = () => this.go(this.slider.valueAsNumber);
    this.count = h("input.wave-count", { type: "text", inputMode: "numeric", title: "Number of lanes" });
    this.count.onchange = () => this.submit(this.count, { lanes: Number(this.count.value) });
    for (const name of ["counter", "headline", "effect", "refusal", "inputs", "time", "outputs", "legend"]) {
      this[name] = h(`div.wave-${name}`);
    }
    for (const name of ["now", "code", "graph", "masks"]) this[name] = h(`div.wave-${name}`);
    this.refusal.role = "alert";
    this.effect.role = "status";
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
    this.lanes = h("div.wave-lanes", {}, h("div.wave-sheet", {}, this.inputs, this.time, this.outputs));
    const below = [this.legend, this.now, h("div.wave-panes", {}, panes)];
    this.body = h("div.wave-body", {}, bar, this.refusal, this.lanes, below);
    this.drafts = new Drafts("input", (text) => (fill(this.refusal), this.kernel.send({ restore: JSON.parse(text) })));
    this.element = h("div.viewer.wave", { tabIndex: 0 }, this.drafts.element, this.effect, this.headline, this.body);
    this.element.onkeydown = (event) => this.press(event);

    this.kernel = new WaveConnection({ model, el }, this.element, ["run", "effect"], () => this.show());
    model.on("change:step", () => this.showStep());
    model.on("msg:custom", ({ refusal }) => fill(this.refusal, `Not run: ${refusal}.`));
    this.resized = new ResizeObserver(() => this.run?.moments && this.nameVisits());
    this.resized.observe(this.time);
  }

  // Once a field's text has been sent, the kernel's answer may replace it.
  submit(field, request, kind) {
    field.defaultValue = field.value;
    fill(this.refusal);
    this.typedOver ??= JSON.stringify(this.run.inputs);
    this.kernel.send(request, kind);
  }

  // The inputs are kept once the kernel has run what was typed.
  keepInputs() {
    const inputs = JSON.stringify(this.run.inputs);
    if (this.typedOver && this.typedOver !== inputs) {
      this.drafts.begin(this.typedOver);
      this.drafts.keep(inputs);
    }
    this.typedOver = null;
    this.drafts.offer(this.run, inputs);
  }

  // A field that is being typed in is left alone, and so is the selection in one that is right already.
  setField(field, text) {
    const isTypedIn = field === document.activeElement && field.value !== field.defaultValue;
    field.dataset.run = text;
    if (!isTypedIn && field.value !== text) field.value = field.defaultValue = text;
  }

  press(event) {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const end = { Home: 0, End: Infinity }[event.key];
    if (event.target.matches("input[type=text]") || (direction ?? end) === undefined) return;
    event.preventDefault();
    if (direction && event.shiftKey) this.seek(direction);
    else this.go(end ?? this.step + direction);
  }

  clamp(step) {
    return Math.max(0, Math.min(step, this.run.moments.length - 1));
  }

  go(step) {
    this.model.set("step", this.clamp(step));
    if (!this.kernel.isGone) this.model.save_changes();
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

  show() {
    const [run, isNew] = [this.model.get("run"), this.model.get("run") !== this.run];
    this.run = run;
    this.showEffect();
    fill(this.headline, run.ok ? "✓ " : "✗ ", run.headline);
    this.headline.classList.toggle("dk-wave-wrong", !run.ok);
    this.body.hidden = !run.moments;
    if (!run.moments) return;
    this.showInputs();
    this.keepInputs();
    if (!isNew) return;
    this.slider.max = run.moments.length - 1;
    this.showOutputs();
    this.showTimeline();
    this.showCode();
    this.showStep();
  }

  // What the last flip in the grid did. That takes more compiling, so it is asked for after the picture.
  showEffect() {
    const { stale, lines = [], showcase } = this.model.get("effect");
    if (stale && stale !== this.asked) this.kernel.send({ explain: true });
    this.asked = stale;
    this.effect.classList.toggle("dk-wave-idle", !!stale);
    if (stale) return;
    const open = (which, text) => button(text, text, () => this.kernel.send({ open: which }));
    const rows = lines.map((line) => h("div", {}, prose(line)));
    if (showcase) rows.at(-1).append(" ", open("showcase", "Run that function here"));
    const { own, function: shown } = this.run;
    if (own?.length) rows.push(h("div", {}, prose(`This wave now runs \`@${shown}\`. `), open("own", `Back to @${own}`)));
    fill(this.effect, rows);
  }

  column(kind, title, cells) {
    return h(`div.wave-column.wave-${kind}`, {}, h("div.wave-head", { title }, title), cells);
  }

  // The fields are made anew only for other lanes or parameters, so that typing can go on during a run.
  showInputs() {
    const { parameters, inputs } = this.run;
    const field = (name, parameter, lane) => {
      const input = h("input", { type: "text", title: `${name} of lane ${lane}` });
      input.onchange = () => this.submit(input, { lane, parameter, text: input.value }, `${lane} ${parameter}`);
      return input;
    };
    const shape = JSON.stringify([parameters, inputs.length]);
    if (shape !== this.shape) {
      this.shape = shape;
      this.fields = parameters.map((name, parameter) => inputs.map((_, lane) => field(name, parameter, lane)));
      const columns = parameters.map((name, n) => this.column("input", name.slice(name.indexOf("%")), this.fields[n]));
      fill(this.inputs, this.column("number", "lane", inputs.map((_, lane) => h("div", {}, lane))), columns);
      this.lanes.style.minHeight = `${28 + 22 * Math.min(inputs.length, 4)}px`;
      this.lanes.classList.toggle("dk-wave-dense", inputs.length > DENSE);
    }
    this.fields.forEach((column, n) => column.forEach((input, lane) => this.setField(input, inputs[lane][n])));
    this.setField(this.count, `${inputs.length}`);
  }

  showOutputs() {
    const texts = (text) =>
      this.run.lanes.map((lane) => h(`div.${lane.wrong ? "wave-wrong" : ""}`, { title: text(lane) }, text(lane)));
    this.written = this.column("written", "", texts(() => ""));
    const results = this.column("result", "result", texts((lane) => (lane.wrong ? "✗ " : "") + lane.result));
    fill(this.outputs, this.written, results, this.column("result", "expected", texts((lane) => lane.expected)));
  }

  // A row for each lane, with a bar wherever it is on, under a strip of the blocks that the wave visits.
  showTimeline() {
    const { lanes, moments, visits, blocks } = this.run;
    const span = (spec, [start, length], properties = {}) => {
      const element = h(spec, properties);
      element.style.left = `${(100 * start) / moments.length}%`;
      element.style.width = `${(100 * length) / moments.length}%`;
      return element;
    };
    const colored = (element, block) => ((element.style.background = blockColor(block)), element);
    this.cursor = span("div.wave-cursor", [0, 1]);
    this.visits = visits.map((visit) => colored(span("span", visit, { title: blocks[visit[2]].name }), visit[2]));
    const rows = lanes.map((lane) => h("div.wave-lane", {}, lane.spans.map((stretch) => span("span", stretch))));
    const track = h("div.wave-column.wave-track", {}, h("div.wave-head", {}, this.visits), rows, this.cursor);
    track.onpointerdown = track.onpointermove = (event) => {
      const { left, width } = track.getBoundingClientRect();
      if (event.buttons === 1) this.go(Math.floor(((event.clientX - left) / width) * moments.length));
    };
    this.time.style.minWidth = `${Math.max(200, MIN_STEP_WIDTH * moments.length)}px`;
    fill(this.time, track);
    const visited = [...new Set(visits.map((visit) => visit[2]))].sort((a, b) => a - b);
    const names = visited.map((block) => [colored(h("code", {}, blocks[block].name), block), " "]);
    const hint = ["Time runs to the right. ", h("span.wave-on", {}, "Blue"), ": the lane is on. Blocks: "];
    fill(this.legend, hint, names);
    this.nameVisits();
  }

  nameVisits() {
    const stepWidth = this.time.clientWidth / this.run.moments.length;
    this.visits.forEach((span, n) => {
      const hasRoom = this.run.visits[n][1] * stepWidth > span.title.length * LETTER_WIDTH;
      span.textContent = hasRoom ? span.title : "";
    });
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
    const { moments, length } = this.run ?? {};
    if (!moments?.length) return;
    const step = (this.step = this.slider.value = this.clamp(this.model.get("step")));
    const moment = moments[step];
    const { row, box, name } = this.lines[moment.at];
    fill(this.counter, `${step + 1} of ${length > moments.length ? "the first " : ""}${moments.length}`);
    const change = h("b", {}, execChange(this.execBefore(step), moment.exec));
    const where = h("span.muted", {}, ` in ${name}`);
    fill(this.now, h("div", {}, h("code", {}, row.textContent), where), meaning(row.textContent), " ", change);

    this.element.querySelectorAll(".dk-wave-current").forEach((marked) => marked.classList.remove("dk-wave-current"));
    for (const part of [row, box]) part?.classList.add("dk-wave-current");
    reveal(this.code, row);
    if (box) keepInView(this.graph, box);
    this.cursor.style.left = `${(100 * step) / moments.length}%`;
    const [left, right] = [this.inputs.getBoundingClientRect().right, this.outputs.getBoundingClientRect().left];
    const { x } = this.cursor.getBoundingClientRect();
    if (x < left || x > right) this.lanes.scrollBy({ left: x - (left + right) / 2 });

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
function keepInView(pane, element) {
  const [outer, inner] = [pane.getBoundingClientRect(), element.getBoundingClientRect()];
  for (const side of ["left", "top"]) {
    const size = side === "left" ? "width" : "height";
    const offset = inner[side] - outer[side];
    if (offset < 0 || offset + inner[size] > outer[size]) pane.scrollBy({ [side]: offset - outer[size] / 3 });
  }
}

function render(context) {
  const player = new Player(context);
  return () => {
    player.kernel.close();
    player.resized.disconnect();
  };
}

export default { render };
