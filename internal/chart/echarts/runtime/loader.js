function (/** @type {string} */ kernelspec, /** @type {string} */ file) {
  if (window.rankbookCharts) return window.rankbookCharts.drawWaiting();
  const config = document.getElementById("jupyter-config-data");
  const base = config ? JSON.parse(config.textContent).baseUrl : document.body.dataset.baseUrl;
  if (!base || document.getElementById(file)) return;
  const script = document.createElement("script");
  script.id = file;
  script.src = base + "kernelspecs/" + encodeURIComponent(kernelspec) + "/" + file;
  script.onerror = () => script.remove();
  document.head.append(script);
}
