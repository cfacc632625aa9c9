// The search reads a leading dash as "without this word", so it would never find a flag.
document.querySelector(".md-search__input").addEventListener("input", ({ target }) => {
  if (/(^|\s)-+\w/.test(target.value)) target.value = target.value.replace(/(^|\s)-+/g, "$1");
});
