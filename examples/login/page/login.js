const TEXTS = {
  signup:
    "The ferry leaves the harbour at seven, and on a clear morning you can see the islands from the upper deck. " +
    "Most people bring coffee and a book, but few of them read more than a page. By the time the boat has " +
    "turned past the lighthouse, they are all at the rail, looking for seals and arguing about the weather.",
  login: "This is my own voice, and I would like to log in to my account now, please.",
};
const LONGEST_SECONDS = 60;

const element = (id) => document.getElementById(id);

function show(view, status = "", failed = false) {
  for (const id of ["start", "recording", "inside"]) element(id).hidden = id !== view;
  element("status").textContent = status;
  element("status").classList.toggle("failed", failed);
}

function welcome({ name }) {
  element("who").textContent = name;
  show(name ? "inside" : "start");
}

async function post(url, options) {
  const reply = await fetch(url, { method: "POST", ...options });
  const answer = await reply.json();
  if (!reply.ok) throw new Error(answer.error ?? answer.detail);
  return answer;
}

async function record(text) {
  if (!navigator.mediaDevices) throw new Error("a browser gives the microphone only to HTTPS and localhost");
  // What browsers do to the sound for calls changes a voice.
  const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  const stream = await navigator.mediaDevices.getUserMedia({ audio });
  const recorder = new MediaRecorder(stream);
  const recording = new Promise((resolve) => (recorder.ondataavailable = (event) => resolve(event.data)));
  let seconds = 0;
  const clock = setInterval(() => {
    element("seconds").textContent = ++seconds;
    if (seconds >= LONGEST_SECONDS) recorder.stop();
  }, 1000);
  try {
    recorder.start();
    element("seconds").textContent = 0;
    element("text").textContent = text;
    element("done").onclick = () => recorder.stop();
    show("recording");
    element("done").focus();
    return await recording; // WebM, Ogg or MP4, as the browser likes: the service reads them all.
  } finally {
    clearInterval(clock);
    for (const track of stream.getTracks()) track.stop();
    show(null, "One moment…");
  }
}

async function signUp(query, recording) {
  await post(`signup?${query}`, { body: recording });
  show("start", "You are signed up. Now log in.");
}

async function logIn(query, recording) {
  const { url, token } = await post(`login/start?${query}`);
  const headers = { Authorization: `Bearer ${token}` };
  const claim = await post(`${url}/verify?${query}`, { body: recording, headers });
  if (claim.decision === "inconclusive") throw new Error(claim.reason);
  if (!claim.accepted) throw new Error("your voice was not recognised");
  welcome(await post("login/finish"));
}

element("start").onsubmit = async (event) => {
  event.preventDefault();
  const action = event.submitter.value;
  const query = new URLSearchParams({ name: element("name").value });
  try {
    show(null, "Waiting for the microphone…");
    await (action === "signup" ? signUp : logIn)(query, await record(TEXTS[action]));
  } catch (error) {
    show("start", error.name === "NotAllowedError" ? "the page may not use the microphone" : error.message, true);
  }
};

element("logout").onclick = async () => {
  await post("logout");
  show("start");
};

welcome(await (await fetch("me")).json());
