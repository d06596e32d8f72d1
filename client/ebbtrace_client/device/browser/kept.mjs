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
  return (await keptModel(bundle, storeNamed(store))).bundle;
}

// `tag` is the gateway's name for the model, unless that has to be fetched anew.
export async function keptModel(bundle, store) {
  try {
    const stored = await unseal("kept-model", await store.read(KEPT_MODEL), KEPT_MODEL, "");
    const data = await signedModel(stored, bundle.manifest.gateway);
    return { bundle: await bundle.withModel(data), tag: stored.tag };
  } catch {
    // A model that is damaged, foreign or older than the bundle must not stop an app from starting.
    return { bundle };
  }
}

// Keep a model that is signed, fits the bundle and is no older than the last.
export async function keepModel(bundle, store, fields, tag) {
  const data = await signedModel(fields, bundle.manifest.gateway);
  const last = await keptModel(bundle, store);
  const adopting = await last.bundle.withModel(data).catch((error) => {
    throw error instanceof InputError ? new Setback("refused", error.message) : error;
  });
  const { model, signature } = fields;
  await store.write(KEPT_MODEL, await seal("kept-model", { model, signature, tag }), true);
  return { bundle: adopting, tag };
}
