// Controls, each as {element, update}. One that has a `value` keeps it in the reader's progress.

/** A slider over a list of options. */
function slider(progress, { name, label, options, start = options[0], format = count }) {
  const output = html("b");
  const input = html("input", {
    type: "range",
    max: options.length - 1,
    "aria-label": label,
    oninput: () => control.moveTo(options[input.valueAsNumber]),
  });
  const control = {
    element: html("label", { class: "slider" }, html("span", {}, `${label} `, output), input),
    options,
    get value() {
      return progress.among(name, options, start);
    },
    moveTo: (value) => progress.set({ [name]: value }),
    update() {
      input.value = options.indexOf(control.value);
      input.setAttribute("aria-valuetext", format(control.value));
      output.textContent = format(control.value);
    },
  };
  return control;
}

/** A menu of entries {code, name}. Its value is the chosen entry. */
function menu(progress, { name, label, entries, start = entries[0] }) {
  const codes = entries.map((entry) => entry.code);
  const select = html(
    "select",
    { onchange: () => progress.set({ [name]: select.value }) },
    entries.map((entry) => html("option", { value: entry.code }, entry.name)),
  );
  return {
    element: html("label", { class: "menu" }, `${label} `, select),
    get value() {
      return entries[codes.indexOf(progress.among(name, codes, start.code))];
    },
    update() {
      select.value = this.value.code;
    },
  };
}

function button(label, onclick) {
  return { element: html("button", { onclick }, label), update() {} };
}

/** A button that moves a slider through its options. It stops when the reader moves the slider, or leaves. */
function playButton(played) {
  const { options } = played;
  let timer = null;
  const element = html(
    "button",
    { class: "play", onclick: () => (timer ? stop() : play(startingAt())) },
    "Play",
  );
  const startingAt = () => (options.indexOf(played.value) + 1) % options.length;

  function stop() {
    clearTimeout(timer);
    timer = null;
    element.textContent = "Play";
  }

  function play(index) {
    played.moveTo(options[index]);
    if (index === options.length - 1) return stop();
    element.textContent = "Pause";
    const isLeftAlone = () => element.isConnected && played.value === options[index];
    timer = setTimeout(() => (isLeftAlone() ? play(index + 1) : stop()), 250);
  }

  return { element, update() {} };
}
