// Where the viewer gets its frames: from the data in an offline page, or from a notebook's kernel.

function showPage(root, data) {
  const go = ({ side, step }) => {
    const panels = (data.frames[`${side} ${step}`] ?? []).map((name) => data.panels[name]);
    viewer.show(data.overview, { lead: side, panels });
  };
  const viewer = new Viewer(root, { go });
  go({ side: 0, step: data.start });
  viewer.showVerdicts(data.verdicts);
  viewer.element.focus();
}

// In a notebook. Only one request is under way at a time, so a held key never builds up a queue.
function render({ model, el }) {
  let waiting = false, queued = null, checking;
  const send = (message) => {
    queued = waiting ? message : null;
    if (!waiting) model.send(message);
    waiting = true;
    viewer.showBusy("Waiting for the kernel…");
  };
  const viewer = new Viewer(el, {
    go: (go) => send({ go }),
    edit: (edit) => send({ edit }),
    unfold: (unfold) => send({ unfold }),
    compare: (compare) => send({ compare }),
  });
  const showVerdicts = () => viewer.showVerdicts(model.get("verdicts"));
  const update = () => {
    waiting = false;
    if (queued) return send(queued);
    viewer.showBusy("");
    viewer.show(model.get("overview"), model.get("frame"));
    showVerdicts();
    clearTimeout(checking); // the picture comes first, and the slower check of behaviour after it
    if (!model.get("verdicts")) checking = setTimeout(() => model.send({ check: true }), 250);
  };
  model.on("change:frame", update);
  model.on("change:verdicts", () => model.get("verdicts") && showVerdicts());
  model.on("change:busy", () => viewer.showBusy(model.get("busy")));
  update();
  // An output is made before it is on the page, where it gets a size to scroll and centre by.
  const attached = new ResizeObserver(() => {
    if (!el.clientWidth) return;
    attached.disconnect();
    viewer.overview = null;
    update();
  });
  attached.observe(el);
}

export default { render };
