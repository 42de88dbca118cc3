// Where the viewer gets its frames: from the data in a saved page, or from a notebook's kernel.

function showPage(root, data) {
  const unpack = (panel) => (panel?.nodes ? { ...panel, nodes: panel.nodes.map((each) => JSON.parse(data.nodes[each])) } : panel);
  const show = (frame) => viewer.show(data.overview, { ...frame, panels: frame.panels.map((name) => unpack(data.panels[name])) });
  const viewer = new Viewer({ go: ({ side, step }) => show(data.frames[`${side} ${step}`] ?? data.frames.start) });
  root.append(viewer.element);
  show(data.frames.start);
  viewer.status.showVerdicts(data.verdicts);
  viewer.element.focus();
}

function render({ model, el }) {
  let checking;
  const viewer = new Viewer({
    go: (go) => kernel.send({ go, serial: viewer.overview.serial }),
    edit: (edit) => kernel.send({ edit, input: viewer.overview.input }),
    unfold: (unfold) => kernel.send({ unfold }),
    compare: (compare) => kernel.send({ compare }),
    savePage: () => kernel.send({ save: true }),
    hasKernel: true,
  });
  const showVerdicts = () => model.get("overview") === viewer.overview && viewer.status.showVerdicts(model.get("verdicts"));
  const kernel = new Connection({ model, el }, viewer.element, ["overview", "frame"], () => {
    if (model.get("overview") !== viewer.overview || model.get("frame") !== viewer.frame) {
      viewer.show(model.get("overview"), model.get("frame"));
      clearTimeout(checking); // the picture comes first, and the slower check of behaviour after it
      if (!model.get("verdicts").length) checking = setTimeout(() => kernel.send({ check: true }), 250);
    }
    showVerdicts();
  });
  model.on("change:verdicts", showVerdicts);
  model.on("msg:custom", ({ page }) => viewer.wantsPage && viewer.receivePage(page));
  return () => (clearTimeout(checking), kernel.close());
}

export default { render };
