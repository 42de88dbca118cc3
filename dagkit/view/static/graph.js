// A picture that can be panned, zoomed and clicked.

// Scales, in pixels per point.
const READABLE = 0.76; // below this, a picture opens on the change instead of whole
const COMFORTABLE = 0.9;
const LARGEST = 1.25;

class Graph {
  constructor(onPick) {
    this.sheet = h("div.sheet");
    this.tools = h("div.tools", {},
      button("+", "Zoom in (or Ctrl and the wheel)", () => this.zoom(1.25)),
      button("−", "Zoom out", () => this.zoom(0.8)),
      button("Fit", "Fit the whole picture", () => this.fit()),
      button("SVG", "Save the picture as SVG", () => this.save()));
    this.element = h("div.graph", {}, this.sheet, this.tools);
    this.sheet.addEventListener("pointerdown", (event) => this.drag(event, onPick));
    this.sheet.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    new ResizeObserver(() => this.svg && this.open()).observe(this.sheet);
  }

  show(svg, focus) {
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
    this.open();
  }

  // The whole picture if it stays readable, and otherwise the part that changed.
  open() {
    const { clientWidth: width, clientHeight: height } = this.sheet;
    if (!width) return;
    this.fit();
    const tools = this.tools.getBoundingClientRect();
    const boxes = [...this.svg.querySelectorAll("[data-box]")].map((box) => box.getBoundingClientRect());
    if (boxes.some((box) => box.top < tools.bottom && box.right > tools.left)) this.fit(tools.height + 4);
    if (this.scale >= READABLE) return;
    this.scale = COMFORTABLE;
    this.place();
    this.centre(this.focus);
    const settle = (at, room, size) => (size < room ? (room - size) / 2 : Math.max(room - size, Math.min(0, at)));
    this.x = settle(this.x, width, this.size.width * this.scale);
    this.y = settle(this.focus.length ? this.y : 0, height, this.size.height * this.scale);
    this.place();
  }

  fit(top = 0) {
    const [width, height] = [this.sheet.clientWidth, this.sheet.clientHeight - top];
    this.scale = Math.min(LARGEST, width / this.size.width, height / this.size.height);
    this.x = (width - this.size.width * this.scale) / 2;
    this.y = top + (height - this.size.height * this.scale) / 2;
    this.place();
  }

  // Bring as many of these boxes as fit, the first ones first, to the middle.
  centre(boxes) {
    const view = this.sheet.getBoundingClientRect();
    let area = null;
    for (const each of boxes.map((box) => this.box(box)?.getBoundingClientRect()).filter(Boolean)) {
      const [left, top] = ["left", "top"].map((side) => Math.min(each[side], (area ?? each)[side]));
      const [right, bottom] = ["right", "bottom"].map((side) => Math.max(each[side], (area ?? each)[side]));
      if (!area || (right - left < view.width && bottom - top < view.height)) area = { left, top, right, bottom };
    }
    area ??= this.svg.getBoundingClientRect();
    this.x += (view.left + view.right - area.left - area.right) / 2;
    this.y += (view.top + view.bottom - area.top - area.bottom) / 2;
    this.place();
  }

  zoom(factor, x = this.sheet.clientWidth / 2, y = this.sheet.clientHeight / 2) {
    factor = Math.min(4, Math.max(0.05, this.scale * factor)) / this.scale;
    this.x = x - (x - this.x) * factor;
    this.y = y - (y - this.y) * factor;
    this.scale *= factor;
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
    for (const group of this.svg?.querySelectorAll("g.node, g.edge") ?? []) {
      const ends = (group.dataset.box ?? group.dataset.edge).split("_");
      group.classList.toggle("dk-selected", ends.includes(String(id)));
    }
  }

  save() {
    const theme = getComputedStyle(this.sheet);
    const copy = this.svg.cloneNode(true);
    copy.style.cssText = `font-family: ${theme.fontFamily}; white-space: pre; color-scheme: light`;
    const text = new XMLSerializer().serializeToString(copy)
      .replace(/var\((--dk-[\w-]+)\)/g, (_, name) => theme.getPropertyValue(name).match(/#\w+/)[0]);
    h("a", { download: "dag.svg", href: `data:image/svg+xml,${encodeURIComponent(text)}` }).click();
  }
}
