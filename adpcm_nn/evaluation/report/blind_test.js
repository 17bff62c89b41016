
// The blind test. Its length is fixed when it begins, and nothing is told until it ends, so that
// nobody can stop on a lucky streak.

const blindButtons = ["a", "b", "x"].map(name => byId(`play-${name}`));
const answerButtons = [byId("is-a"), byId("is-b")];
const coin = () => Math.random() < 0.5;
// The versions that are A, B and X, and the answers so far.
let test = null;
let testsBegun = 0;

// The chance that guessing gets at least as many right: the tail of a binomial distribution.
function chanceOfGuessing(right, rounds) {
  let chance = 0;
  let term = 0.5 ** rounds;
  for (let wrong = 0; wrong <= rounds - right; wrong++) {
    chance += term;
    term *= (rounds - wrong) / (wrong + 1);
  }
  return chance;
}

// A disabled button would lose the keyboard's focus, so these are only marked as not ready.
function allowAnswers(allowed) {
  for (const button of answerButtons) button.setAttribute("aria-disabled", !allowed);
}

function say(text) {
  byId("score").textContent = text;
}

function show(running) {
  byId("test").hidden = !running;
  byId("setup").hidden = byId("file").disabled = running;
  blind.pause();
}

function nextRound() {
  test.x = coin() ? test.a : test.b;
  blind.pause();
  blind.currentTime = 0;
  allowAnswers(false);
  say(`Round ${test.answers + 1} of ${test.rounds}. Play X before you answer.`);
}

function begin() {
  const pair = [byId("one").selectedIndex, byId("other").selectedIndex];
  if (pair[0] === pair[1]) return say("Choose two different versions.");
  const [a, b] = coin() ? pair : pair.reverse();
  test = { a, b, rounds: Number(byId("rounds").value), answers: 0, right: 0 };
  testsBegun += 1;
  show(true);
  nextRound();
  byId("play-a").focus();
}

function end(text) {
  show(false);
  say(text);
  byId("score").focus();
}

function result({ a, b, right, rounds }) {
  const [first, second] = [a, b].map(number => byId("one").options[number].text);
  const chance = chanceOfGuessing(right, rounds);
  const percent = chance < 0.001 ? "under 0.1" : Number((100 * chance).toFixed(1));
  const verdict = chance <= 0.05 ? "so you very likely heard" : "so this does not show";
  const tries = testsBegun > 1 ? ` That was test ${testsBegun}: the more tests, the more luck.` : "";
  return `A was ${first}, and B was ${second}. You had ${right} of ${rounds} right. ` +
    `Guessing does as well ${percent}% of the time, ${verdict} a difference.${tries}`;
}

function answer(name) {
  if (byId(`is-${name}`).getAttribute("aria-disabled") === "true") return;
  test.answers += 1;
  test.right += test[name] === test.x;
  if (test.answers === test.rounds) return end(result(test));
  nextRound();
  byId("play-x").focus();
}

function playBlind(name) {
  load(blind, test[name]);
  play(blind);
  pressOnly(blindButtons, byId(`play-${name}`));
  if (name === "x") allowAnswers(true);
}

for (const name of ["a", "b", "x"]) byId(`play-${name}`).onclick = () => playBlind(name);
for (const name of ["a", "b"]) byId(`is-${name}`).onclick = () => answer(name);
blind.onpause = () => blind.paused && pressOnly(blindButtons, null);
player.onplay = byId("stop").onclick = () => blind.pause();
byId("begin").onclick = begin;
byId("give-up").onclick = () => end("Given up, so there is no score.");
byId("other").selectedIndex = version;
