// The buttons, keys and prompt.

const PLAY_INTERVAL_MS = 400;
/** A long script plays in this many strides. */
const PLAY_STRIDES = 200;

/** Each holds, as its value, the line that it enters. */
function settingButtons() {
  return [...document.querySelectorAll("button")].filter((button) => button.value);
}

/** @param {Timeline} timeline */
function showControls({ script, step, last, faults }) {
  for (const button of settingButtons()) {
    const [name, value] = button.value.split(" ");
    const chosen = script.setting(name);
    const isChosen = chosen ? chosen === value : "default" in button.dataset;
    button.setAttribute("aria-pressed", String(isChosen));
  }
  const disabled = {
    first: step === 0,
    back: step === 0,
    remove: step === 0,
    forward: step === last,
    last: step === last,
    play: last === 0,
    fault: faults.length === 0,
  };
  for (const [id, value] of Object.entries(disabled)) {
    byIdOf(id, HTMLButtonElement).disabled = value;
  }
  const box = byIdOf("step", HTMLInputElement);
  box.value = String(step);
  box.style.width = `${String(last).length + 2}ch`;
  byId("steps").textContent = `of ${grouped(script.length)}`;
  const onlyFault = faults.length === 1 ? "Jump to the fault" : "No fault";
  byId("fault").textContent = faults.length > 1 ? `Next fault (${faults.length})` : onlyFault;
  byId("settings").textContent = script.header.trimEnd().split("\n").slice(1).join(" · ");
  byId("valid-only").hidden = script.setting("target") !== "heap_ops";
}

/** @param {Viewer} viewer */
function bindTransport(viewer) {
  let player = 0;
  /** @param {boolean} playing */
  const setPlaying = (playing) => {
    clearInterval(player);
    player = playing ? setInterval(playStride, PLAY_INTERVAL_MS) : 0;
    byId("play").textContent = playing ? "Pause" : "Play";
  };
  const playStride = () => {
    const { last, faults } = viewer.timeline;
    const stop = faults.find((step) => step > viewer.wanted) ?? last;
    viewer.goTo(Math.min(stop, viewer.wanted + Math.ceil(last / PLAY_STRIDES)));
    if (viewer.wanted === stop) {
      setPlaying(false);
    }
  };
  byId("play").onclick = () => {
    if (!player && viewer.wanted === viewer.timeline.last) {
      viewer.goTo(0);
    }
    setPlaying(!player);
  };
  byId("first").onclick = () => viewer.goTo(0);
  byId("back").onclick = () => viewer.goTo(viewer.wanted - 1);
  byId("forward").onclick = () => viewer.goTo(viewer.wanted + 1);
  byId("last").onclick = () => viewer.goTo(Infinity);
  byId("fault").onclick = () => viewer.goToNextFault();
  const box = byIdOf("step", HTMLInputElement);
  box.onchange = () => viewer.goTo(parseInt(box.value.replaceAll(",", ""), 10) || 0);
  followDrags(byId("plot"), (share) => viewer.goTo(Math.floor(share * (viewer.timeline.last + 1))));
}

/** A key presses the button that names it in aria-keyshortcuts. */
function bindKeys() {
  document.onkeydown = (event) => {
    const isTyping = event.target instanceof HTMLInputElement;
    if (!isTyping && !event.ctrlKey && !event.metaKey && !event.altKey) {
      const button = document.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`);
      if (button instanceof HTMLButtonElement) {
        event.preventDefault();
        button.click();
      }
    }
  };
}

/** @param {Viewer} viewer */
function bindEditing(viewer) {
  const prompt = byIdOf("prompt", HTMLInputElement);
  byId("entry").onsubmit = (event) => {
    event.preventDefault();
    const line = prompt.value;
    viewer.enter(line, () => {
      prompt.value = prompt.value.replace(line, "");
    });
  };
  // The box would join the lines of a pasted script.
  prompt.onpaste = (event) => {
    const text = event.clipboardData?.getData("text") ?? "";
    if (/[\r\n]/.test(text.trim())) {
      event.preventDefault();
      viewer.enter(text);
    }
  };
  for (const example of document.querySelectorAll("#help code")) {
    example.addEventListener("click", () => {
      prompt.value = example.textContent ?? "";
      prompt.focus();
    });
  }
  settingButtons().forEach((button) => (button.onclick = () => viewer.enter(button.value)));
  byId("remove").onclick = () => viewer.removePresent();
}

/** @param {Viewer} viewer */
function bindFiles(viewer) {
  const chooser = byIdOf("file", HTMLInputElement);
  /** @param {FileList | null | undefined} files */
  const open = (files) => files?.[0] && viewer.open(files[0]);
  byId("open").onclick = () => chooser.click();
  chooser.onchange = () => {
    open(chooser.files);
    chooser.value = "";
  };
  document.ondragover = (event) => event.preventDefault();
  document.ondrop = (event) => {
    event.preventDefault();
    open(event.dataTransfer?.files);
  };
  byId("save").onclick = () => viewer.save();
}
