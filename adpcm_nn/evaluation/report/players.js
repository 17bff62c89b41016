
const byId = id => document.getElementById(id);
const samplerate = Number(document.body.dataset.samplerate);
const player = byId("player");
const blind = byId("blind");
const versionButtons = [...document.querySelectorAll("#versions button")];

// The chosen file as FLAC, by version: 0 is the original, then come the codecs.
let sounds = [];
let figures = [];
let version = Number(document.body.dataset.firstVersion);
let original;

function pressOnly(buttons, pressed) {
  for (const button of buttons) button.setAttribute("aria-pressed", button === pressed);
}

// Switches what an element plays, keeping its place.
function load(element, number, place = element.currentTime) {
  element.src = sounds[number].address;
  element.currentTime = place;
}

function play(element) {
  (element === player ? blind : player).pause();
  // A quick second click interrupts the first one's play(), which then rejects.
  element.play().catch(() => {});
}

async function samplesOf(sound) {
  const context = new OfflineAudioContext(1, 1, samplerate);
  return (await context.decodeAudioData(await sound.blob.arrayBuffer())).getChannelData(0);
}

async function analysed(sound) {
  const samples = await samplesOf(sound);
  const columns = spectra(samples, samplerate);
  return { samples, columns, topDb: topOfScale(columns) };
}

async function drawBoth() {
  const sound = sounds[version];
  const [signal, decoded] = await Promise.all([original, samplesOf(sound)]);
  if (sound !== sounds[version]) return;  // Another was chosen meanwhile.
  const error = decoded.map((sample, n) => sample - signal.samples[n]);
  drawSpectra(byId("signal"), signal.columns, signal.topDb);
  drawSpectra(byId("error"), spectra(error, samplerate), signal.topDb);
}

function chooseVersion(number, place) {
  version = number;
  load(player, version, place);
  const button = versionButtons.find(each => Number(each.dataset.version) === version);
  pressOnly(versionButtons, button);
  byId("chosen").replaceChildren(button.firstChild.cloneNode(true));
  byId("figures").textContent = figures[version];
  drawBoth();
}

function chooseFile() {
  const file = JSON.parse(document.querySelectorAll("script.file")[byId("file").selectedIndex].text);
  for (const sound of sounds) URL.revokeObjectURL(sound.address);
  sounds = file.sounds.map(text => {
    const bytes = Uint8Array.from(atob(text), letter => letter.charCodeAt(0));
    const blob = new Blob([bytes], { type: "audio/flac" });
    return { blob, address: URL.createObjectURL(blob) };
  });
  original = analysed(sounds[0]);
  figures = file.figures;
  byId("caption").textContent = file.caption;
  for (const each of versionButtons) each.lastChild.textContent = file.brief[each.dataset.version];
  blind.pause();
  chooseVersion(version, 0);
}

// The legend picks out a curve.

function pickOut(number) {
  for (const curve of document.querySelectorAll('#charts [id*="-curve-"]')) {
    curve.classList.toggle("dimmed", number !== null && !curve.id.endsWith(`-${number}`));
  }
}

for (const item of document.querySelectorAll("#legend li")) {
  item.onmouseenter = item.onfocus = () => pickOut(item.dataset.curve);
  item.onmouseleave = item.onblur = () => pickOut(null);
}
for (const button of versionButtons) {
  button.onclick = () => { chooseVersion(Number(button.dataset.version)); play(player); };
}
byId("file").onchange = chooseFile;
chooseFile();
