// What stock widgets cannot do from the kernel. It runs once a page, and the widgets work without it.
// It runs as an image's handler, where a bare addEventListener would be the image's own.
if (!window.nbkitIsOnPage) {
  window.nbkitIsOnPage = true;

  // JupyterLab takes letters and arrows as commands unless a text box has the focus.
  window.addEventListener("keydown", (event) => {
    const control = event.target.closest?.(".nk-box :is(select, input, button, summary)");
    const isCommand = event.ctrlKey || event.metaKey || (event.shiftKey && event.key === "Enter");
    control?.toggleAttribute("data-lm-suppress-shortcuts", !isCommand);
  }, true);

  // Jupyter's server drops the connection at a message of over 10 MiB, and the button never recovers.
  // So the kernel gets an empty file in its place, whose type gives the size.
  const withholdLargeFile = ({ target: input }) => {
    const [file] = input.files;
    if (file?.size > 10_000_000) {
      const empty = new DataTransfer();
      empty.items.add(new File([], file.name, { type: `too-large/${file.size}` }));
      input.files = empty.files;
    }
  };

  // The upload button's own input is not in the document. It can be reached only as the button clicks it.
  const watchUpload = () => {
    const inputs = HTMLInputElement.prototype;
    inputs.click = function () {
      this.addEventListener("change", withholdLargeFile, true);
      HTMLElement.prototype.click.call(this);
    };
    setTimeout(() => delete inputs.click);
  };

  // navigator.clipboard needs HTTPS, which many Jupyter servers lack.
  const copyCode = (button) => {
    window.getSelection().selectAllChildren(button.parentElement.querySelector("pre"));
    if (document.execCommand("copy")) {
      window.getSelection().removeAllRanges();
      button.textContent = "Copied";
      setTimeout(() => (button.textContent = "Copy"), 2000);
    }
  };

  window.addEventListener("click", ({ target }) => {
    if (target.closest?.(".nk-box .nk-upload")) watchUpload();
    if (target.matches?.(".nk-box .nk-copy")) copyCode(target);
  }, true);

  // A box that is at work and has not changed for a second asks the kernel for its news. See Pulse.
  const seen = new WeakMap();
  const askForNews = () => {
    for (const pulse of document.querySelectorAll(".nk-pulse input:enabled")) {
      const text = pulse.closest(".nk-box").textContent;
      if (seen.get(pulse) === text) pulse.click();
      seen.set(pulse, text);
    }
  };

  // After a reload the kernel can reach a cell's widgets, but no longer its outputs, which are what is saved.
  // The cell's editor is bound to the shared document that holds them. See SavedOutput.
  const outputsOf = (cell) => {
    const text = cell?.querySelector(".cm-content");
    const editor = (text?.cmTile?.root ?? text?.cmView?.rootView)?.view;
    const binding = editor?.plugins.find((plugin) => plugin.value?.conf?.ytext);
    return binding?.value.conf.ytext.parent?.get("outputs");
  };
  const keepOutputs = () => {
    for (const carrier of document.querySelectorAll(".nk-carrier:not([data-kept])")) {
      const data = JSON.parse(carrier.dataset.output);
      outputsOf(carrier.closest(".jp-Cell"))?.forEach((output) => {
        const html = [output.get?.("data")?.["text/html"] ?? ""].flat().join("");
        if (html.includes(carrier.dataset.name)) {
          if (html !== data["text/html"]) output.set("data", data);
          carrier.dataset.kept = "";
        }
      });
    }
  };

  setInterval(askForNews, 1000);
  setInterval(keepOutputs, 500);
}
