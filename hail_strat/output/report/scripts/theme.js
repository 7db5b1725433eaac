// The theme follows the system until the reader picks one. Paper is always white.

const darkStyle = document.getElementById("dark"), themeButton = document.getElementById("theme");

const isDarkNow = () => !document.body.matches(".printing") && matchMedia(darkStyle.media).matches;

function watchTheme(onChange) {
  const update = () => {
    themeButton.setAttribute("aria-pressed", isDarkNow());
    onChange();
  };
  matchMedia(darkStyle.media).addEventListener("change", update);
  themeButton.addEventListener("click", () => {
    darkStyle.media = isDarkNow() ? "not all" : "screen";
    update();
  });
  update();
}
