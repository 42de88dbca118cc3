// The IR: its numbered lines, the editor, and the learner's edit, which outlives the widget.

// The browser keeps each edit under the name of the input that it was made to. So it is never taken
// for an edit of another input, and it is still there when the cell has been run again.
const drafts = {
  get: (input) => attempt(() => localStorage.getItem(`dagkit ${input}`)),
  set: (input, text) => attempt(() => localStorage.setItem(`dagkit ${input}`, text)),
  drop: (input) => attempt(() => localStorage.removeItem(`dagkit ${input}`)),
};

// Storage can be full, or turned off.
function attempt(action) {
  try {
    return action();
  } catch {
    return null;
  }
}

class SourcePane {
  constructor(tabs, edit, onPick) {
    Object.assign(this, { tabs, edit, onPick });
    this.offer = h("div.offer", { hidden: true });
  }

  show(overview) {
    const last = this.overview;
    this.overview = overview;
    const { message, errorLine } = overview.sides[overview.main];
    this.error = errorLine && { line: errorLine, cause: message.split("\n")[0].replace(/^.*?: error: /, "") };
    if (this.area && last.input === overview.input) this.showGutter();
    else this.showLines();
    reveal(this.tabs.body("IR"), this.tabs.body("IR").querySelector(".dk-fault"));
    if (this.error) this.tabs.choose("IR");
  }

  showLines() {
    const { ir, sourceName, isEdited } = this.overview;
    const rows = ir.flatMap((html, at) => {
      const [line, isFault] = [at + 1, at + 1 === this.error?.line];
      const row = codeRow({ html, line, mark: isFault && "fault" }, () => this.onPick(line));
      row.dataset.number = line;
      return isFault ? [row, h("div.cause", {}, this.error.cause)] : row;
    });
    this.area = null;
    this.tabs.set("IR", (rows.length > 0 || this.edit) && rows, sourceName);
    fill(this.tabs.actions, this.edit && [
      isEdited && button("Reset", "Go back to the IR as it was given", () => this.edit(null)),
      button("Edit", "Edit the IR", () => this.showEditor(this.overview.source)),
    ]);
    this.showOffer();
  }

  showOffer() {
    const { input, source } = this.overview;
    const draft = this.edit && !this.area && drafts.get(input);
    const restore = () => (this.showEditor(draft), this.edit(draft));
    const discard = () => (drafts.drop(input), this.showOffer());
    this.offer.hidden = !draft || draft === source;
    fill(this.offer, "You made an edit that is not on show. ",
      button("Restore it", "Restore your edit", restore), " ", button("Discard it", "Discard your edit", discard));
  }

  showEditor(text) {
    const { input, sourceName } = this.overview;
    const area = (this.area = h("textarea.editor", { value: text, spellcheck: false, wrap: "off", ariaLabel: "LLVM IR" }));
    const compile = () => this.edit(area.value);
    const finish = () => (compile(), (this.overview = { ...this.overview, source: area.value }), this.showLines());
    area.oninput = () => (drafts.set(input, area.value), this.showGutter());
    area.onkeydown = (event) => {
      if (event.key !== "Enter" || !(event.shiftKey || event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      compile();
    };
    const { scrollTop } = this.tabs.body("IR");
    this.gutter = h("div.gutter");
    this.tabs.set("IR", h("div.sheaf", {}, this.gutter, area), sourceName);
    this.tabs.choose("IR");
    fill(this.tabs.actions, button("Compile", "Compile (Shift+Enter)", compile), button("Done", "Done editing", finish));
    this.showGutter();
    this.showOffer();
    area.setSelectionRange(0, 0);
    area.focus({ preventScroll: true });
    this.tabs.body("IR").scrollTop = scrollTop;
  }

  // The field is as large as its text, so it scrolls with its numbers. An error goes once the text changes.
  showGutter() {
    const lines = this.area.value.split("\n");
    const error = this.area.value === this.overview.source && this.error;
    const widest = lines.reduce((most, line) => Math.max(most, line.replaceAll("\t", "    ").length), 0);
    Object.assign(this.area.style, { minWidth: `${widest + 4}ch`, height: `${lines.length + 2}lh` });
    const cause = (line) => h("div.cause", { style: `margin-left: ${line.length + 2}ch` }, error.cause);
    fill(this.gutter, lines.map((line, at) => (at + 1 === error?.line ? h("div.fault", {}, at + 1, cause(line)) : h("div", {}, at + 1))));
  }
}
