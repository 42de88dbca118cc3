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
