// Making the page work offline, and noticing when the server has a newer bundle.

const EVERY_HOUR = 3600 * 1000;

/** Keep a copy of the page's files, and say in a sentence whether it now works offline. */
export async function prepareOffline(keep) {
  const isRegistered = navigator.serviceWorker
    ?.register("service-worker.js")
    .then(() => navigator.serviceWorker.ready);
  const [registration] = await Promise.allSettled([isRegistered, keep()]);
  const cacheName = `ebbtrace:${new URL(".", location).pathname}`;
  const isKept = await globalThis.caches?.match("manifest.json", { cacheName }).catch(() => null);
  return registration.value && isKept
    ? "This page now works offline."
    : "This page could not be stored, so it needs the network to open.";
}

/** Call `renew` when the server's manifest is no longer the one that the page began with. */
export function watchForNewer(renew) {
  const checksum = (headers) =>
    fetch("manifest.json", { cache: "no-cache", headers })
      .then((response) => response.json())
      .then(
        ({ sha256 }) => sha256,
        () => undefined,
      );
  // This goes through the service worker, so it is the kept manifest if the page began offline.
  const first = checksum({});
  async function check() {
    const now = document.hidden ? undefined : await checksum({ "X-Fresh": "1" });
    if (now !== undefined && now !== (await first)) renew();
  }
  document.addEventListener("visibilitychange", check);
  addEventListener("online", check);
  setInterval(check, EVERY_HOUR);
}
