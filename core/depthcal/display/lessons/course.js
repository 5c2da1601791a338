// The frame around the lessons: which lesson and step is on show, and the way to the next.
//
// A lesson is {name, title, steps, check}, and a step is {show, controls, isUnfinished}. After every change,
// `show` returns what the reader sees: {say, card, picture, legend, figures, remark}.

const LESSONS = [gameLesson, eceLesson, temperatureLesson, blurLesson, layersLesson, languagesLesson];

/** The step that ends a lesson: its question, beside the last picture. */
function checkStep({ check, steps }, name, progress) {
  function show() {
    const given = progress.get(name, null);
    const isAnswered = given !== null;
    const choice = (text, index) => {
      const look = isAnswered && (index === check.right ? "right" : index === given && "wrong");
      return html(
        "button",
        { class: look, disabled: isAnswered, onclick: () => progress.set({ [name]: index }) },
        text,
      );
    };
    const verdict = html("b", {}, given === check.right ? "Right. " : "Not quite. ");
    const { picture, legend } = steps.at(-1).show();
    return {
      say: [html("b", {}, "Check yourself. "), check.question],
      card: [
        html("div", { class: "choices" }, check.choices.map(choice)),
        isAnswered && html("p", takesFocus(true), verdict, check.why),
      ],
      picture,
      legend,
    };
  }
  return { show };
}

class Course {
  constructor(content) {
    this.progress = new Progress(content.game.edition);
    this.lessons = LESSONS.map((make, index) => {
      const lesson = make(content, this.progress);
      return { ...lesson, steps: [...lesson.steps, checkStep(lesson, `check ${index}`, this.progress)] };
    });
    this.picture = new Picture();
    this.tabs = this.lessons.map(({ name }, index) => {
      const attributes = { "aria-label": `Lesson ${index + 1}: ${name}`, onclick: () => this.open(index) };
      return html("button", attributes, html("b", {}, `${index + 1}`), html("span", {}, name));
    });
    this.parts = {
      title: html("h2"),
      say: html("p", { class: "say", "aria-live": "polite" }),
      card: html("div", { class: "card" }),
      legend: html("figcaption"),
      controls: html("div", { class: "controls" }),
      figures: html("div"),
      remark: html("p", { class: "remark", role: "status" }),
      back: html("button", { onclick: () => this.back() }, "Back"),
      dots: html("span", { class: "dots", role: "img" }),
      next: html("button", { class: "primary", onclick: () => this.next() }),
      unsaved: html(
        "p",
        { class: "small" },
        "This browser saves nothing for this page, so a reload starts over.",
      ),
    };
    const { title, say, card, legend, controls, figures, remark, back, dots, next, unsaved } = this.parts;
    this.pager = html("nav", { class: "pager", "aria-label": "Steps" }, back, dots, next);
    this.element = html(
      "div",
      { class: "course", lang: "en" },
      html("nav", { class: "tabs", "aria-label": "Lessons" }, this.tabs),
      html(
        "section",
        {},
        html("div", { class: "words" }, title, say, card),
        html("figure", {}, this.picture.element, legend),
        html("div", { class: "tools" }, controls, figures, remark),
        this.pager,
      ),
      unsaved,
    );
    this.progress.onChange = () => this.draw();
  }

  /** The indices of the lesson and the step on show. No step after an unfinished one can be reached. */
  get place() {
    const lesson = this.progress.among("lesson", range(this.lessons.length));
    const { steps } = this.lessons[lesson];
    const unfinished = steps.findIndex((step) => step.isUnfinished?.());
    const step = this.progress.among(`step ${lesson}`, range(unfinished < 0 ? steps.length : unfinished + 1));
    return { lesson, step, isLastStep: step === steps.length - 1 };
  }

  /** Show a lesson, at this step or else where the reader left it. */
  open(lesson, step = this.progress.get(`step ${lesson}`, 0)) {
    this.progress.set({ lesson, [`step ${lesson}`]: step });
    this.parts.say.scrollIntoView({ block: "nearest" });
    this.parts.title.scrollIntoView({ block: "nearest" });
  }

  next() {
    const { lesson, step, isLastStep } = this.place;
    if (!isLastStep) this.open(lesson, step + 1);
    else if (lesson + 1 < this.lessons.length) this.open(lesson + 1, 0);
    else if (confirm("Forget your game and your answers, and start over?")) this.progress.clear();
  }

  back() {
    const { lesson, step } = this.place;
    if (step) this.open(lesson, step - 1);
    else this.open(lesson - 1);
  }

  draw() {
    const { parts, place } = this;
    const lesson = this.lessons[place.lesson];
    const step = lesson.steps[place.step];
    const controls = step.controls ?? [];
    const focused = this.element.getRootNode().activeElement;
    const hadFocus = this.element.contains(focused);

    // Controls stay as they are within a step, so that a slider is never taken from under a finger.
    if (step !== this.stepOnShow)
      fill(
        parts.controls,
        controls.map((control) => control.element),
      );
    this.stepOnShow = step;
    for (const control of controls) control.update();

    const shown = step.show();
    const said = html("span", {}, shown.say);
    if (said.textContent !== parts.say.textContent) fill(parts.say, said); // or a screen reader repeats it
    fill(parts.title, lesson.title);
    fill(parts.legend, legend(shown.legend ?? []));
    for (const name of ["card", "figures", "remark"]) fill(parts[name], shown[name]);
    this.picture.draw(shown.picture);
    this.drawNavigation(lesson, step);

    if (hadFocus && (!focused.isConnected || focused.disabled || !focused.offsetParent)) {
      (parts.card.querySelector("[data-focus]") ?? parts.next).focus({ preventScroll: true });
    }
  }

  drawNavigation({ steps }, step) {
    const { parts, place } = this;
    this.tabs.forEach((tab, index) => {
      tab.setAttribute("aria-current", index === place.lesson);
      tab.classList.toggle("done", this.progress.get(`check ${index}`, null) !== null);
    });
    fill(
      parts.dots,
      steps.map((_, index) => html("i", { class: index <= place.step && "reached" })),
    );
    parts.dots.setAttribute("aria-label", `Step ${place.step + 1} of ${steps.length}`);
    const onward = place.lesson + 1 < this.lessons.length ? "Next lesson" : "Start over";
    fill(parts.next, place.isLastStep ? onward : "Next");
    parts.back.disabled = !place.lesson && !place.step;
    this.pager.hidden = Boolean(step.isUnfinished?.());
    parts.unsaved.hidden = this.progress.isSaved;
  }
}

/** Draw the lessons in `parent`, at the lesson of this number if there is one. Returns their element. */
function startCourse(parent, content, number) {
  const course = new Course(content);
  parent.append(course.element);
  course.progress.set({ lesson: LESSONS[number - 1] ? number - 1 : course.place.lesson });
  return course.element;
}
