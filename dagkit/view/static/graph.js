// A picture that can be panned, zoomed and clicked.

// Scales, in pixels per point.
const READABLE = 0.72; // below this, a picture opens on the change instead of whole
const COMFORTABLE = 0.85;
const LARGEST = 1.1;

class Graph {
  constructor(onPick) {
    this.sheet = h("div.sheet");
    this.element = h("div.graph", {}, this.sheet);
    this.chosen = null; // the learner's scale, or "fit", which stays from step to step
    this.sheet.addEventListener("pointerdown", (event) => this.drag(event, onPick));
    this.sheet.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    new ResizeObserver(() => this.svg && this.open()).observe(this.sheet);
  }

  // `dag` names the function and the block, within which a box's id stays the same.
  show(svg, focus, dag) {
    const anchors = dag === this.dag && typeof this.chosen === "number" ? this.visibleBoxes() : [];
    Object.assign(this, { dag, selected: null });
    this.sheet.innerHTML = svg;
    this.svg = this.sheet.firstElementChild;
    this.size = this.svg.viewBox.baseVal;
    this.focus = focus;
    // Several pictures share a page, so their ids become data.
    for (const group of this.svg.querySelectorAll("g[id]")) {
      const [, kind, ends] = group.id.match(/^(box|edge)(.*)/) ?? [];
      if (kind) group.dataset[kind] = ends;
      group.removeAttribute("id");
    }
    this.open(anchors.find(([id]) => this.box(id)));
  }

  // The whole picture if it stays readable, and otherwise the part that changed. At the learner's own
  // scale, the `anchor` box stays where it was, unless the change would then be out of sight.
  open(anchor) {
    const { clientWidth: width, clientHeight: height } = this.sheet;
    if (!width) return;
    this.fit();
    if (this.chosen === "fit" || (!this.chosen && this.scale >= READABLE)) return;
    this.scale = this.chosen ?? COMFORTABLE;
    this.place();
    if (anchor) {
      const [was, now] = [anchor[1], this.box(anchor[0]).getBoundingClientRect()];
      this.x += was.left - now.left;
      this.y += was.top - now.top;
      this.place();
      if (!this.focus.length || this.visibleBoxes().some(([id]) => this.focus.includes(id))) return;
    }
    const focus = this.focus.length ? this.focus : [this.selected].filter((id) => this.box(id));
    if (!this.centre(focus) && !this.chosen) {
      this.scale = READABLE;
      this.place();
      this.centre(focus);
    }
    const settle = (at, room, size) => (size < room ? (room - size) / 2 : Math.max(room - size, Math.min(0, at)));
    this.x = settle(this.x, width, this.size.width * this.scale);
    this.y = settle(focus.length ? this.y : 0, height, this.size.height * this.scale);
    this.place();
  }

  // The boxes whose middles are in sight, each with its place on the screen.
  visibleBoxes() {
    const view = this.sheet.getBoundingClientRect();
    const boxes = [...this.sheet.querySelectorAll("[data-box]")].map((box) => [Number(box.dataset.box), box.getBoundingClientRect()]);
    const isWithin = (middle, start, end) => start < middle && middle < end;
    return boxes.filter(([, { x, y, width, height }]) =>
      isWithin(x + width / 2, view.left, view.right) && isWithin(y + height / 2, view.top, view.bottom));
  }

  keepFitted() {
    this.chosen = "fit";
    this.fit();
  }

  fit() {
    const [width, height] = [this.sheet.clientWidth, this.sheet.clientHeight];
    this.scale = Math.min(LARGEST, width / this.size.width, height / this.size.height);
    this.x = (width - this.size.width * this.scale) / 2;
    this.y = (height - this.size.height * this.scale) / 2;
    this.place();
  }

  // Move the picture, unless a box is wholly in sight already.
  reveal(id) {
    const [view, box] = [this.sheet.getBoundingClientRect(), this.box(id)?.getBoundingClientRect()];
    const isInside = box && box.left >= view.left && box.right <= view.right && box.top >= view.top && box.bottom <= view.bottom;
    if (box && !isInside) this.centre([id]);
  }

  // Bring as many of these boxes as fit, the first ones first, to the middle. Says whether all did.
  centre(boxes) {
    const view = this.sheet.getBoundingClientRect();
    let [area, isWhole] = [null, true];
    for (const box of boxes.map((id) => this.box(id)?.getBoundingClientRect()).filter(Boolean)) {
      const [left, top] = ["left", "top"].map((side) => Math.min(box[side], (area ?? box)[side]));
      const [right, bottom] = ["right", "bottom"].map((side) => Math.max(box[side], (area ?? box)[side]));
      if (!area || (right - left < view.width && bottom - top < view.height)) area = { left, top, right, bottom };
      else isWhole = false;
    }
    area ??= this.svg.getBoundingClientRect();
    this.x += (view.left + view.right - area.left - area.right) / 2;
    this.y += (view.top + view.bottom - area.top - area.bottom) / 2;
    this.place();
    return isWhole;
  }

  zoom(factor, x = this.sheet.clientWidth / 2, y = this.sheet.clientHeight / 2) {
    factor = Math.min(4, Math.max(0.05, this.scale * factor)) / this.scale;
    this.x = x - (x - this.x) * factor;
    this.y = y - (y - this.y) * factor;
    this.chosen = this.scale *= factor;
    this.place();
  }

  place() {
    const [width, height] = [this.size.width * this.scale, this.size.height * this.scale];
    this.svg.style.cssText = `left: ${this.x}px; top: ${this.y}px; width: ${width}px; height: ${height}px`;
    // A shadow along an edge says that the picture goes on there.
    const cut = [
      [this.y < -6, "0 10px"], [this.y + height > this.sheet.clientHeight + 6, "0 -10px"],
      [this.x < -6, "10px 0"], [this.x + width > this.sheet.clientWidth + 6, "-10px 0"],
    ].filter(([isCut]) => isCut);
    this.sheet.style.boxShadow = cut.map(([, side]) => `inset ${side} 10px -10px var(--dk-line)`).join();
  }

  // The wheel alone still scrolls the notebook.
  wheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const view = this.sheet.getBoundingClientRect();
    this.zoom(event.deltaY < 0 ? 1.12 : 0.89, event.clientX - view.left, event.clientY - view.top);
  }

  drag(down, onPick) {
    if (down.button) return;
    const start = { x: this.x, y: this.y };
    let moved = false;
    this.sheet.setPointerCapture(down.pointerId);
    this.sheet.onpointermove = (event) => {
      const [dx, dy] = [event.clientX - down.clientX, event.clientY - down.clientY];
      moved ||= Math.hypot(dx, dy) > 4;
      if (moved) Object.assign(this, { x: start.x + dx, y: start.y + dy }).place();
    };
    this.sheet.onlostpointercapture = () => {
      this.sheet.onpointermove = null;
      const box = down.target.closest("[data-box]");
      if (!moved) onPick(box && Number(box.dataset.box));
    };
  }

  box(id) {
    return this.svg?.querySelector(`[data-box="${id}"]`);
  }

  select(id) {
    this.selected = id;
    for (const group of this.svg?.querySelectorAll("g.node, g.edge") ?? []) {
      const ends = (group.dataset.box ?? group.dataset.edge).split("_");
      group.classList.toggle("dk-selected", ends.includes(String(id)));
    }
  }
}

// The pictures side by side as one file, each under its headings, in the light theme's colours.
function saveGraphs(pictures) {
  const [lineHeight, letterWidth, margin] = [16, 7.3, 12];
  const theme = getComputedStyle(pictures[0].graph.sheet);
  let [width, height] = [0, 0];
  const copies = pictures.flatMap(({ graph: { svg, size }, headings }) => {
    const [copy, x, y] = [svg.cloneNode(true), width + margin, lineHeight * headings.length + margin];
    copy.removeAttribute("style");
    for (const [name, value] of Object.entries({ x, y, width: size.width, height: size.height })) copy.setAttribute(name, value);
    const captions = headings.map((text, line) =>
      shape("text", { x, y: lineHeight * (line + 1), "font-size": 12, "font-weight": line ? "normal" : "bold" }, text));
    // A space that begins a text is what sets it off from the one before.
    for (const text of [...captions, ...copy.querySelectorAll("text")]) text.setAttributeNS("http://www.w3.org/XML/1998/namespace", "xml:space", "preserve");
    width = x + Math.max(size.width, ...headings.map((text) => text.length * letterWidth)) + margin;
    height = Math.max(height, y + size.height);
    return [...captions, copy];
  });
  const paper = shape("rect", { width, height, fill: "white" });
  const look = { viewBox: `0 0 ${width} ${height}`, width: `${width}pt`, height: `${height}pt`, "font-family": theme.fontFamily };
  const text = new XMLSerializer().serializeToString(shape("svg", look, paper, ...copies));
  const light = (_, name) => theme.getPropertyValue(name).match(/#\w+/)[0];
  download("dag.svg", "image/svg+xml", text.replace(/var\((--dk-[\w-]+)\)/g, light));
}
