// Where the viewer gets its frames: from the data in a saved page, or from a notebook's kernel.

function showPage(root, { overview, frames, blocks, verdicts, audits, selection }) {
  let wanted;
  const panelAt = ([block, place]) => {
    const { panels: { [place]: panel }, nodes } = blocks[block];
    return panel.nodes ? { ...panel, nodes: panel.nodes.map((node) => JSON.parse(nodes[node])) } : panel;
  };
  const show = async (frame) => {
    wanted = frame;
    for (const [block] of frame.panels.filter(Boolean)) {
      if (typeof blocks[block] === "string") blocks[block] = await unpack(blocks[block]);
    }
    if (frame === wanted) viewer.show(overview, { ...frame, panels: frame.panels.map((address) => address && panelAt(address)) });
  };
  const viewer = new Viewer({ go: ({ side, step }) => show(frames[`${side} ${step}`] ?? frames.start) });
  root.append(viewer.element);
  show(frames.start);
  viewer.status.showVerdicts(verdicts);
  viewer.showAudits(audits);
  if (selection) viewer.selection.restore(selection);
  viewer.element.focus();
}

// A block as page.py packed it.
function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

function render({ model, el }) {
  let checking;
  const viewer = new Viewer({
    go: (go) => kernel.send({ go, serial: viewer.overview.serial }),
    edit: (edit) => kernel.send({ edit, input: viewer.overview.input }),
    unfold: (unfold) => kernel.send({ unfold }),
    compare: (compare) => kernel.send({ compare }),
    select: (select) => kernel.report({ select }),
    savePage: () => kernel.send({ save: true }),
    hasKernel: true,
  });
  const showVerdicts = () => {
    if (model.get("overview") !== viewer.overview) return;
    viewer.status.showVerdicts(model.get("verdicts"));
    viewer.showAudits(model.get("audits"));
  };
  const kernel = new Connection({ model, el }, viewer.element, ["overview", "frame"], () => {
    if (model.get("overview") !== viewer.overview || model.get("frame") !== viewer.frame) {
      viewer.show(model.get("overview"), model.get("frame"));
      clearTimeout(checking); // the picture comes first, and the slower check of behaviour after it
      if (!model.get("verdicts").length) checking = setTimeout(() => kernel.send({ check: true }), 250);
    }
    showVerdicts();
  });
  model.on("change:verdicts", showVerdicts);
  model.on("change:audits", showVerdicts);
  model.on("msg:custom", ({ page }) => viewer.wantsPage && viewer.receivePage(page));
  return () => (clearTimeout(checking), kernel.close());
}

export default { render };
