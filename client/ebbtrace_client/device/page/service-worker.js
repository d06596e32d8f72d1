// Answers from the network where it can, so that a newer bundle is picked up at once, and
// otherwise from the copy that example-loading.mjs keeps.

const CACHE = `ebbtrace:${new URL(".", location).pathname}`;
const [PATIENCE, GIVE_UP_FOR] = [4000, 30000]; // Milliseconds.

let offlineUntil = 0;

addEventListener("install", () => skipWaiting());
addEventListener("activate", (event) => event.waitUntil(clients.claim()));
addEventListener("fetch", (event) => {
  const { request } = event;
  if (request.method === "GET" && !request.headers.has("X-Fresh"))
    event.respondWith(answer(request));
});

async function answer(request) {
  const kept = await caches.match(request, {
    cacheName: CACHE,
    ignoreSearch: true,
    ignoreVary: true,
  });
  if (!kept) return fetch(request);
  if (Date.now() < offlineUntil) return kept;
  // A network that never answers would otherwise cost this wait for every file.
  const stop = new AbortController();
  const timer = setTimeout(
    () => ((offlineUntil = Date.now() + GIVE_UP_FOR), stop.abort()),
    PATIENCE,
  );
  const response = await fetch(request.url, { cache: "no-cache", signal: stop.signal }).catch(
    () => null,
  );
  clearTimeout(timer);
  // A redirect is most often a hotspot's sign-in page.
  return response?.ok && !response.redirected ? response : kept;
}
