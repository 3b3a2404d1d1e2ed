// Asks for the API key whenever the service wants one.
import { byId, reporting } from "./dom.js";

let asking = null;

export const currentKey = () => sessionStorage.getItem("key");

// Resolves once there is a key to try in place of the one that was refused.
export async function anotherKey(refused, status) {
  if (refused !== currentKey()) return;
  if (!asking) {
    asking = Promise.withResolvers();
    const reason = status === 403 ? "That key can't use this page." : "That key was not accepted.";
    byId("key-error").textContent = refused ? reason : "";
    byId("key-dialog").showModal();
  }
  await asking.promise;
}

byId("key-form").onsubmit = reporting("key-error", () => {
  const key = byId("key").value.trim();
  if (!/^[!-~]+$/.test(key)) throw new Error("A key has only ASCII letters, digits and signs.");
  sessionStorage.setItem("key", key);
  byId("key").value = "";
  asking.resolve();
  asking = null;
  byId("key-dialog").close();
});
// Escape closes a dialog, but nothing works without the key.
byId("key-dialog").onclose = () => asking && byId("key-dialog").showModal();
