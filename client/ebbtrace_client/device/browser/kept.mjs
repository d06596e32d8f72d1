// The newest shared model that a device has been sent, kept for starts without a network.

import { Bundle } from "./bundle.mjs";
import { Setback } from "./link.mjs";
import { signedModel } from "./offers.mjs";
import { InputError, seal, unseal } from "./sealing.mjs";
import { storeNamed } from "./stores.mjs";

const KEPT_MODEL = "model.json";

/** Give `bundle` with the model that `contribute` has kept in `store`, or else as it is. */
export async function newest(bundle, store) {
  if (!(bundle instanceof Bundle)) {
    throw new InputError("The first argument of newest is not a bundle. Await Bundle.load first.");
  }
  const [kept, stored] = await storedIn(bundle, storeNamed(store));
  // An update of the app may have brought a later model, so the gateway must confirm this one.
  const isUntrained = bundle.manifest.privacy.kind === "no-data";
  return isUntrained || stored.bundle === bundle.exportedId ? kept : bundle;
}

// `tag` is the gateway's name for the model, unless that has to be fetched anew.
export async function keptModel(bundle, store) {
  const [kept, stored] = await storedIn(bundle, store);
  return stored.bundle === bundle.exportedId ? { bundle: kept, tag: stored.tag } : { bundle };
}

// Keep a model that is signed, fits the bundle and is no older than the last.
export async function keepModel(bundle, store, fields, tag) {
  const data = await signedModel(fields, bundle.manifest.gateway);
  const [last] = await storedIn(bundle, store);
  const adopting = await last.withModel(data).catch((error) => {
    throw error instanceof InputError ? new Setback("refused", error.message) : error;
  });
  const { model, signature } = fields;
  const stored = { model, signature, tag, bundle: bundle.exportedId };
  await store.write(KEPT_MODEL, await seal("kept-model", stored), true);
  return { bundle: adopting, tag };
}

async function storedIn(bundle, store) {
  try {
    const stored = await unseal("kept-model", await store.read(KEPT_MODEL), KEPT_MODEL, "");
    return [await bundle.withModel(await signedModel(stored, bundle.manifest.gateway)), stored];
  } catch {
    // A model that is damaged, foreign or older than the bundle must not stop an app from starting.
    return [bundle, {}];
  }
}
