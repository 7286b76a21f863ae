for (const time of document.querySelectorAll("time")) {
  time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}

function showProgress(view, progress) {
  if (progress.stage) {
    view.querySelector("ol").appendChild(document.createElement("li")).textContent = progress.stage;
  }
  if (!progress.cases) return;
  view.querySelector(".tiles").hidden = false;
  view.querySelector("#covered").textContent = `${progress.covered} of ${progress.branches}`;
  view.querySelector("#cases").textContent = progress.cases.toLocaleString("en");
  view.querySelector("#suspects").textContent = progress.suspects;
  if (progress.branches) view.querySelector("progress").value = progress.covered / progress.branches;
}

// The server holds each request until there is news. A job outlasts a restart, and so does this.
async function follow(view) {
  const trouble = view.querySelector(".notice");
  for (let seen = 0; ; ) {
    try {
      const news = await (await fetch(`/api/jobs/${view.dataset.job}?seen=${seen}`)).json();
      if (news.error) throw new Error(news.error);
      if (news.ended) return location.reload();
      for (const progress of news.progress) showProgress(view, progress);
      seen = news.seen;
      trouble.hidden = true;
    } catch (error) {
      trouble.textContent = `No news, and trying again: ${error.message}`;
      trouble.hidden = false;
    }
    await new Promise((resume) => setTimeout(resume, trouble.hidden ? 150 : 2000));
  }
}

document.querySelectorAll("#following").forEach(follow);
