// Lines of code in a pane that scrolls. Of a long text, only the rows around those in sight are drawn.

const ROW_HEIGHT = 15; // pixels, as in viewer.css
const DRAWN_ROWS = 400;
const ENTITIES = { lt: "<", gt: ">", amp: "&", quot: '"', "#39": "'", "#x27": "'" };

class Rows {
  constructor(element) {
    this.element = element;
    this.showOther([]);
    element.addEventListener("scroll", () => this.followScroll());
    new ResizeObserver(() => this.followScroll()).observe(element);
  }

  // `make` gives a row's element, or several of which that is the first.
  show(rows, make = (row) => codeRow(row)) {
    Object.assign(this, { rows, make, isSelected: () => false });
    this.draw(this.element.scrollTop / ROW_HEIGHT);
  }

  // Something that is no list of rows, such as a table or the editor.
  showOther(content) {
    Object.assign(this, { rows: [], drawn: [], start: 0 });
    fill(this.element, content);
  }

  draw(middle) {
    const start = Math.max(0, Math.min(Math.round(middle - DRAWN_ROWS / 2), this.rows.length - DRAWN_ROWS));
    const made = this.rows.slice(start, start + DRAWN_ROWS).map((row) => [this.make(row)].flat());
    const gap = (count) => count > 0 && h("div", { style: `height: ${count * ROW_HEIGHT}px` });
    Object.assign(this, { start, drawn: made.map(([element]) => element) });
    this.paint();
    fill(this.element, gap(start), made, gap(this.rows.length - start - DRAWN_ROWS));
  }

  followScroll() {
    if (this.rows.length <= DRAWN_ROWS) return;
    const middle = (this.element.scrollTop + this.element.clientHeight / 2) / ROW_HEIGHT;
    const centre = Math.max(DRAWN_ROWS / 2, Math.min(middle, this.rows.length - DRAWN_ROWS / 2));
    if (Math.abs(this.start + DRAWN_ROWS / 2 - centre) > DRAWN_ROWS / 4 || !this.covers(middle)) this.draw(middle);
  }

  // Whether a screenful on either side of this row is drawn, as far as there are rows.
  covers(index) {
    const half = Math.min(DRAWN_ROWS / 4, this.element.clientHeight / ROW_HEIGHT);
    return this.start <= Math.max(0, index - half) && Math.min(this.rows.length, index + half) <= this.start + DRAWN_ROWS;
  }

  paint() {
    for (const element of this.drawn) {
      element.classList.toggle("dk-selected", !!this.isSelected(element.row));
      element.classList.toggle("dk-found", element.row === this.found);
    }
  }

  // The element of the first row that passes a test, which is drawn if need be.
  find(test) {
    const index = this.rows.findIndex(test);
    if (index >= 0 && !this.covers(index)) this.draw(index);
    return this.drawn[index - this.start];
  }

  // Bring the first row that passes a test into sight, and say whether there is one.
  reveal(test) {
    const element = this.find(test);
    reveal(this.element, element);
    return !!element;
  }

  // The same, with that row at the top, below a margin.
  scrollTo(test, margin) {
    const element = this.find(test);
    if (element) this.element.scrollTop = element.offsetTop - margin;
    return !!element;
  }

  highlight(test) {
    this.isSelected = test;
    this.paint();
  }

  // Highlight the rows that pass a test, bring one into sight, and say whether any passed.
  select(test) {
    this.highlight(test);
    const { scrollTop, clientHeight } = this.element;
    const isInSight = ({ offsetTop }) => scrollTop <= offsetTop && offsetTop + ROW_HEIGHT <= scrollTop + clientHeight;
    return this.drawn.some((element) => test(element.row) && isInSight(element)) || this.reveal(test);
  }

  // The browser's own search sees only what is drawn. This goes to the next row with these letters, if any.
  search(text) {
    const plain = (row) => row.plain ?? row.text ?? row.html.replace(/<[^>]*>|&(\w+|#\w+);/g, (_, name) => ENTITIES[name] ?? "");
    const matches = (row) => plain(row).toLowerCase().includes(text.toLowerCase());
    const last = this.rows.indexOf(this.found);
    this.found = this.rows.find((row, index) => index > last && matches(row)) ?? this.rows.find(matches);
    this.paint();
    return this.reveal((row) => row === this.found);
  }

  // What is selected, or else what the step changed.
  revealNews() {
    if (this.rows.length) this.reveal(this.isSelected) || this.reveal(isChanged);
  }
}

function isChanged(row) {
  return ["new", "deleted", "focus"].includes(row.mark);
}

// One line of code: plain `row.text`, or `row.html` that Python has escaped and highlighted.
function codeRow(row, onclick = null) {
  const classes = [row.mark, row.isUnlike && "unlike", onclick && "clickable"].filter(Boolean);
  const element = h(["div.row", ...classes].join("."), { onclick }, row.text);
  if (!row.text) element.innerHTML = row.html || " ";
  if (row.was) element.title = `Only its registers differ. It was: ${row.was}`;
  if (row.isUnlike) element.title = "The other side has no such line here";
  element.row = row;
  return element;
}

// The lines of an input, and the element of one, which shows its number.
function numberedRows(text, highlighted) {
  return text.replace(/\n$/, "").split("\n").map((text, at) => (highlighted ? { html: highlighted[at], plain: text, line: at + 1 } : { text, plain: text, line: at + 1 }));
}

function numberedRow(row, count, onclick) {
  const element = codeRow(row, onclick);
  element.dataset.number = String(row.line).padStart(Math.max(4, String(count).length));
  return element;
}
