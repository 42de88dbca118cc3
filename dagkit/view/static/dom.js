// Making elements. Children that are strings become text, never markup.

function h(spec, properties = {}, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes.filter(Boolean).map((name) => `dk-${name}`));
  if (properties.title) element.ariaLabel ??= properties.title;
  fill(element, ...children);
  return element;
}

function fill(element, ...children) {
  const present = children.flat(Infinity).filter((child) => child || child === 0);
  const fragment = document.createDocumentFragment();
  for (const child of present) fragment.append(child);
  element.replaceChildren(fragment);
}

function button(text, title, onclick) {
  return h("button", { title, onclick, type: "button" }, text);
}

// A sentence, with whatever stands between backticks as code.
function prose(text) {
  return text.split(/`([^`]*)`/).map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

function setOptions(select, options, value) {
  fill(select, options.map(([key, text]) => h("option", { value: key }, text)));
  select.value = value;
}

// One line of code: plain `row.text`, or `row.html` that Python has escaped and highlighted.
function codeRow(row, onclick = null) {
  const element = h(`div.row.${row.mark || ""}.${onclick ? "clickable" : ""}`, { onclick }, row.text);
  if (!row.text) element.innerHTML = row.html || " ";
  if (row.was) element.title = `Only its registers differ. It was: ${row.was}`;
  element.row = row;
  return element;
}

// The rows around the first that is marked, or that passes a test, with a word on those left out.
function aroundChange(rows, test = (row) => row.mark) {
  const [first, most] = [rows.findIndex(test), 400];
  const start = Math.max(0, Math.min((first < 0 ? rows.length : first) - most / 4, rows.length - most));
  const gap = (count) => (count > 0 ? [{ html: `… ${count} more lines` }] : []);
  return [...gap(start), ...rows.slice(start, start + most), ...gap(rows.length - start - most)];
}

function download(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  h("a", { download: name, href }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Scroll a pane, and never the page, so that an element in it can be seen.
function reveal(pane, element) {
  if (!element) return;
  const top = element.offsetTop;
  if (top < pane.scrollTop || top + element.offsetHeight > pane.scrollTop + pane.clientHeight) {
    pane.scrollTop = top - pane.clientHeight / 3;
  }
  const left = element.offsetLeft;
  if (left > 0 && (left < pane.scrollLeft || left + element.offsetWidth > pane.scrollLeft + pane.clientWidth)) {
    pane.scrollLeft = left - pane.clientWidth / 3;
  }
}
