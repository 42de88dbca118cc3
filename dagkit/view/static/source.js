// The IR or the dump: its numbered lines, and the editor.

class SourcePane {
  constructor(tabs, edit, onPick) {
    Object.assign(this, { tabs, edit, onPick });
    this.drafts = new Drafts("edit", (text) => (this.showEditor(text), this.edit(text)));
  }

  show(overview) {
    const last = this.overview;
    this.overview = overview;
    const { message, errorLine } = overview.sides[overview.main];
    this.error = errorLine && { line: errorLine, cause: message.split("\n")[0].replace(/^.*?: error: /, "") };
    if (this.area && last.input === overview.input) this.showGutter();
    else this.showLines();
    if (!this.error) return;
    this.tabs.choose("IR");
    if (this.area) reveal(this.tabs.body("IR"), this.gutter.querySelector(".dk-fault"));
    else this.tabs.rows("IR").reveal((row) => row.mark === "fault");
  }

  showLines() {
    const { source, highlighted, sourceName, secondDump, sides, isEditable, isEdited } = this.overview;
    const rows = numberedRows(source, highlighted);
    if (this.error) Object.assign(rows[this.error.line - 1] ?? rows.at(-1), { mark: "fault" });
    const make = (row) => [numberedRow(row, rows.length, () => this.onPick(row)), row.mark && h("div.cause", {}, this.error.cause)];
    this.area = null;
    this.tabs.setRows("IR", (source || isEditable) && rows, make, secondDump ? sides[0].title : sourceName);
    fill(this.tabs.actions, isEditable && [
      isEdited && button("Reset", "Go back to the IR as it was given", () => this.edit(null)),
      button("Edit", "Edit the IR", () => this.showEditor(this.overview.source)),
    ]);
    this.showOffer();
  }

  showOffer() {
    if (this.overview.isEditable) this.drafts.offer(this.overview, this.area?.value ?? this.overview.source);
  }

  showEditor(text) {
    const { sourceName } = this.overview;
    this.drafts.begin(text);
    const area = (this.area = h("textarea.editor", { value: text, spellcheck: false, wrap: "off", ariaLabel: "LLVM IR" }));
    const compile = () => this.edit(area.value);
    const finish = () => {
      compile();
      if (area.value !== this.overview.source) this.overview = { ...this.overview, source: area.value, highlighted: null };
      this.showLines();
    };
    area.oninput = () => (this.drafts.keep(area.value), this.showGutter());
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
