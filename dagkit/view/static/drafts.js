// A learner's edits, which outlive the widget. The browser keeps them until they are discarded.
//
// Each draft is stored under the input that it was made to, the cell that showed that input, and its time.
// So it is offered when that input is shown again, or when its cell is run with another, and nowhere else.

class Drafts {
  // `what` names a draft in a sentence, and `restore` puts a draft's text on show.
  constructor(what, restore) {
    Object.assign(this, { what, restore });
    this.element = h("div.offer", { hidden: true });
  }

  // The newest first.
  all() {
    const keys = attempt(() => Object.keys(localStorage)) ?? [];
    const drafts = keys.filter((key) => key.startsWith("dagkit ")).map((key) => {
      const [input, cell, time = 0] = key.slice("dagkit ".length).split("\n");
      return { key, input, cell, time: Number(time) };
    });
    const own = drafts.filter(({ input, cell }) => input === this.input || (cell && cell === this.cell));
    return own.map((draft) => ({ ...draft, text: localStorage.getItem(draft.key) })).sort((a, b) => b.time - a.time);
  }

  // Changes to this text are about to be kept. They go on with its draft, if it is one, and touch no other.
  begin(text) {
    const own = this.all().find((draft) => draft.text === text && draft.input === this.input);
    this.key = own?.key ?? `dagkit ${this.input}\n${this.cell}\n${Date.now()}`;
  }

  keep(text) {
    attempt(() => localStorage.setItem(this.key, text));
  }

  // Offer the drafts of an input that differ from the text on show.
  offer({ input, cell }, text) {
    Object.assign(this, { input, cell });
    const drafts = this.all().filter((draft) => draft.text !== text);
    const when = ({ time }) => (time ? new Date(time).toLocaleString() : "earlier");
    const choice = h("select", { title: `Your ${this.what}s`, hidden: drafts.length < 2 });
    setOptions(choice, drafts.map((draft, number) => [number, when(draft)]), 0);
    const discard = () => (localStorage.removeItem(drafts[choice.value].key), this.offer({ input, cell }, text));
    const isStale = drafts[0]?.input !== input;
    this.element.hidden = !drafts.length;
    fill(this.element,
      drafts.length > 1 ? `${drafts.length} of your ${this.what}s are not on show. `
        : `Your ${this.what}${isStale ? " from before this cell changed" : ""} is not on show. `,
      choice, " ",
      button("Restore it", `Restore your ${this.what}`, () => this.restore(drafts[choice.value].text)), " ",
      button("Discard it", `Discard your ${this.what}`, discard));
  }
}

// Storage can be full, or turned off.
function attempt(action) {
  try {
    return action();
  } catch {
    return null;
  }
}
