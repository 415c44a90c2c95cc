// One interface over both players, and a viewing that uses all of it.
const video = document.querySelector("video");
const errors = [];
video.addEventListener("error", () => errors.push(video.error.message));

const players = {
  async "hls.js"(url) {
    const hls = new Hls();
    hls.on(Hls.Events.ERROR, (_, error) => {
      // These say that the machine was slow or that we switched, not that the stream is wrong.
      const harmless = ["bufferStalledError", "aborted"].includes(error.details) || error.appendsWithoutProgress === 1;
      if (!harmless) errors.push(error.details);
    });
    hls.loadSource(url);
    hls.attachMedia(video);
    await until("manifest", () => hls.levels.length && video.readyState);
    return {
      rung: (height) => (hls.currentLevel = hls.levels.findIndex((level) => level.height === height)),
      // At once. Its smooth switch leaves a hole behind, since it cuts the buffer without regard to edit lists.
      sound: (language) => (hls.audioTrack = hls.audioTracks.findIndex((track) => track.lang === language)),
      text: (language) => hls.setSubtitleOption({ lang: language }),
    };
  },
  async shaka(url) {
    const player = new shaka.Player();
    player.addEventListener("error", (event) => errors.push(`shaka ${event.detail.code}`));
    player.configure({ abr: { enabled: false } });
    await player.attach(video);
    await player.load(url);
    return {
      rung: (height) => player.selectVideoTrack(player.getVideoTracks().find((t) => t.height === height), true),
      sound: (language) => player.selectAudioTrack(player.getAudioTracks().find((t) => t.language === language)),
      text: (language) => player.selectTextTrack(player.getTextTracks().find((t) => t.language === language)),
    };
  },
};

async function until(what, check) {
  for (let tries = 0; tries < 1000; tries++) {
    const result = check();
    if (result) return result;
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
  const held = Array.from({ length: video.buffered.length }, (_, n) => `${video.buffered.start(n)}-${video.buffered.end(n)}`);
  throw new Error(`no ${what}; at ${video.currentTime} s, with ${held} buffered; errors: ${errors}`);
}

async function seek(time) {
  video.currentTime = time;
  await until("seek", () => !video.seeking && video.readyState >= 2);
}

function frameNumber() {
  const canvas = new OffscreenCanvas(160, 90).getContext("2d");
  canvas.drawImage(video, 0, 0, 160, 90);
  let number = 0;
  for (let bit = 0; bit < 16; bit++) number += (canvas.getImageData(bit * 10 + 5, 45, 1, 1).data[0] > 128) << bit;
  return number;
}

function pitchMeter() {
  const context = new AudioContext({ sampleRate: 48000 });
  const analyser = new AnalyserNode(context, { fftSize: 2048, smoothingTimeConstant: 0 });
  context.createMediaElementSource(video).connect(analyser).connect(context.destination);
  video.muted = false;
  return () => {
    const bins = new Float32Array(1024);
    analyser.getFloatFrequencyData(bins);
    return (bins.indexOf(Math.max(...bins)) * 48000) / 2048;
  };
}

function cuesShown() {
  const showing = [...video.textTracks].filter((track) => track.mode === "showing");
  return showing.flatMap((track) => [...(track.activeCues ?? [])]).map((cue) => cue.getCueAsHTML().textContent).join();
}

async function watch({ name, url, times }) {
  const player = await players[name](url);
  const pitch = pitchMeter();
  const seen = { errors, frames: [] };
  player.text("sv");
  for (const height of [90, 180]) {
    player.rung(height);
    await seek(0);
    await video.play();
    await until(`${height}p`, () => video.videoHeight === height);
  }
  for (const [language, hertz] of [["de", 900], ["en", 300]]) {
    video.pause();
    player.sound(language);
    await seek(0.5);
    await video.play();
    await until(`${language} sound`, () => Math.abs(pitch() - hertz) < 30);
  }
  await seek(0);
  video.playbackRate = 4;
  await video.play();
  seen.cue = await until("subtitle", cuesShown);
  await until("end", () => video.ended);
  // With everything buffered, a seek is exact. Before that, players may round it to a segment.
  for (const time of times) {
    await seek(time);
    await new Promise((resolve) => setTimeout(resolve, 100)); // the frame is painted after the seek has ended
    seen.frames.push(frameNumber());
  }
  return { ...seen, duration: video.duration, ranges: video.buffered.length };
}
