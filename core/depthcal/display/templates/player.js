// Lets the keyboard work a chart's own layer slider: Tab reaches the chart, and the arrow keys move it.
document.onkeydown = (event) => {
  if (event.key === "Tab") {
    for (const slider of document.querySelectorAll(".js-plotly-plot .slider-container")) {
      const chart = slider.closest(".js-plotly-plot");
      chart.tabIndex = 0;
      chart.role = "group";
      chart.ariaLabel = "A chart. The left and right arrow keys move through the layers.";
    }
  }
  const slider = event.target.layout?.sliders?.[0];
  const step = slider?.steps[slider.active + { ArrowLeft: -1, ArrowRight: 1 }[event.key]];
  if (step) {
    event.preventDefault();
    window.Plotly.animate(event.target, ...step.args);
  }
};

// Plays a question of the story. The handlers are on the document, since Streamlit adds its HTML later.
{
  const PLAY_TIME = 6000; // milliseconds
  const sliderOf = (player) => player.querySelector("input");

  const showLayer = (player, index) => {
    const slider = sliderOf(player);
    const layer = JSON.parse(player.dataset.layers)[index];
    slider.value = index;
    slider.ariaValueText = `Layer ${layer}`;
    player.querySelector(".dc-now").textContent = `Layer ${layer}`;
    player.style.setProperty("--played", `${(100 * index) / slider.max}%`);
    for (const option of player.querySelectorAll(".dc-option")) {
      const share = JSON.parse(option.dataset.path)[index];
      option.style.setProperty("--share", share);
      option.querySelector("output").textContent = `${Math.round(100 * share)}%`;
    }
  };

  const pause = (player) => {
    clearInterval(player.timer);
    player.classList.remove("dc-playing");
  };

  const play = (player) => {
    const slider = sliderOf(player);
    pause(player);
    player.classList.add("dc-playing");
    if (slider.value === slider.max) showLayer(player, 0);
    player.timer = setInterval(() => {
      showLayer(player, slider.valueAsNumber + 1);
      if (slider.value === slider.max) pause(player);
    }, Math.min(PLAY_TIME / slider.max, 700));
  };

  document.onclick = ({ target }) => {
    const player = target.closest(".dc-player button")?.closest(".dc-player");
    if (player) (player.classList.contains("dc-playing") ? pause : play)(player);
  };
  document.oninput = ({ target }) => {
    const player = target.closest(".dc-player");
    if (player) {
      pause(player);
      showLayer(player, target.valueAsNumber);
    }
  };
  document.onanimationstart = ({ animationName, target }) => animationName === "dc-appear" && play(target);
  for (const player of document.querySelectorAll(".dc-player")) {
    if (player.checkVisibility() && !player.timer && getComputedStyle(player).animationName !== "none") play(player);
  }
}
