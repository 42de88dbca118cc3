// The page's end of widget.py's Connection, which keeps a widget and its kernel in agreement.
//
// - Nothing is shown until the state has arrived and the output has a size.
// - One request is under way at a time. No state is shown until the last one is answered, so an old
//   answer never overwrites what the learner has done since.
// - Once the kernel has gone, the widget says so and takes no more input.

const GONE = "The kernel has stopped or restarted, so this is an old picture. Run this cell again.";

class Connection {
  // `show` draws `element` from the model. It is called whenever one of the `traits` has changed.
  constructor({ model, el }, element, traits, show) {
    Object.assign(this, { model, el, element, traits, show });
    this.queue = new Map();
    this.isStale = true;
    this.busy = h("div.busy", { hidden: true });
    element.append(this.busy);
    el.append(element);
    for (const trait of traits) model.on(`change:${trait}`, () => this.changed());
    model.on("change:answered", () => this.answered());
    model.on("change:busy", () => this.showBusy());
    this.listening = new AbortController();
    this.watchKernel();
    keepListening(model).catch(console.warn);
    shareKeys(element, this.listening.signal);
    this.sized = new ResizeObserver(() => this.refresh());
    this.sized.observe(el);
  }

  // A request that is still waiting for its turn gives way to a newer one of the same kind.
  send(request, kind = Object.keys(request)[0]) {
    if (this.isGone) return;
    this.queue.delete(kind);
    this.queue.set(kind, request);
    if (!this.awaited) this.sendNext();
  }

  // What the kernel should know, but need not answer.
  report(request) {
    if (!this.isGone) this.model.send({ request });
  }

  close() {
    this.listening.abort();
    this.sized.disconnect();
  }

  sendNext() {
    const [[kind, request] = []] = this.queue;
    this.queue.delete(kind);
    this.awaited = request && String(Math.random());
    if (request) this.model.send({ id: this.awaited, request });
    this.showBusy();
  }

  answered() {
    if (this.model.get("answered") !== this.awaited) return;
    this.sendNext();
    this.changed();
  }

  changed() {
    this.isStale = true;
    queueMicrotask(() => this.refresh()); // once for all the traits of a message
  }

  refresh() {
    if (this.el.classList.contains("jupyter-widgets-disconnected")) this.end();
    const hasArrived = this.traits.every((trait) => this.model.get(trait) != null);
    if (!this.isStale || this.awaited || !hasArrived || !this.el.clientWidth) return;
    this.isStale = false;
    this.show();
    if (this.isGone) this.disable();
  }

  showBusy() {
    const text = !this.isGone && (this.model.get("busy") || (this.awaited && "Waiting for the kernel…"));
    Object.assign(this.busy, { hidden: !text, textContent: text || "" });
    this.element.ariaBusy = !!text;
  }

  // Every front end reports a restart on the model. Only JupyterLab's kernel also tells of a crash.
  watchKernel() {
    this.model.on("comm_live_update", () => this.end());
    const kernel = this.model.widget_manager?.kernel;
    const onStatus = (_, status) => ["restarting", "autorestarting", "dead"].includes(status) && this.end();
    for (const [signal, slot] of [[kernel?.statusChanged, onStatus], [kernel?.disposed, () => this.end()]]) {
      signal?.connect(slot);
      this.listening.signal.addEventListener("abort", () => signal?.disconnect(slot));
    }
  }

  end() {
    if (this.isGone) return;
    this.isGone = true;
    this.showBusy();
    this.element.prepend(h("div.gone", { role: "alert" }, GONE));
    this.disable();
  }

  // The switches around the element too. Text can still be read and copied.
  disable() {
    const whole = this.el.closest(".dk-widget:not(.dk-widget *)") ?? this.el;
    whole.classList.add("dk-is-gone");
    for (const control of whole.querySelectorAll("input, select, button:not([role=tab])")) control.disabled = true;
  }
}

// If a busy browser takes two seconds to load this script, anywidget drops all the model's messages for good.
// Then they go straight to the class that it extends, and the kernel is asked for the state again.
async function keepListening(model) {
  const real = await model.widget_manager.get_model(model.get("address"));
  try {
    await real._handle_comm_msg?.({ content: { data: {} } });
  } catch {
    const base = Object.getPrototypeOf(Object.getPrototypeOf(real));
    real.comm.on_msg(base._handle_comm_msg.bind(real));
    real.comm.send({ method: "request_state" });
  }
}

// Plain keys are the widget's. Saving, running the cell and the other chords are the notebook's.
function shareKeys(element, signal) {
  const isNotebooks = ({ key, target, ctrlKey, metaKey, shiftKey, altKey }) => {
    const isChord = ctrlKey || metaKey;
    if (target.matches("textarea, input:read-write")) return isChord && key === "s";
    return isChord || (key === "Enter" && (shiftKey || altKey));
  };
  const decide = (event) => {
    if (element.contains(event.target)) element.toggleAttribute("data-lm-suppress-shortcuts", !isNotebooks(event));
  };
  window.addEventListener("keydown", decide, { capture: true, signal });
  // JupyterLab would take Enter and undo from a field even so.
  element.addEventListener("keydown", (event) => isNotebooks(event) || event.stopPropagation());
}
