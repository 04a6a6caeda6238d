// `npm test` runs this under `shardsim run`, which starts the cluster and sets the variables.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { Cluster, Redis } from "ioredis";

test("ten-minute holds are released, whichever node has them", { timeout: 20_000 }, async (t) => {
  const router = new Redis(process.env.SHARDSIM_ROUTER_URL);
  const cluster = new Cluster([process.env.REDIS_URL]);
  const sim = (...words) => router.call("SIM", ...words);
  t.after(() => [router, cluster].forEach((client) => client.disconnect()));
  await once(cluster, "ready");

  const holds = ["hold:1A", "hold:2A", "hold:3A", "hold:4A", "hold:5A", "hold:6A"];
  const released = [];
  const allReleased = new Promise((resolve) => {
    for (const primary of cluster.nodes("master")) {
      const subscriber = primary.duplicate();
      t.after(() => subscriber.disconnect());
      subscriber.on("message", (_, key) => released.push(key) === holds.length && resolve());
      subscriber.subscribe("__keyevent@0__:expired");
    }
  });
  await sim("WAIT-SUBSCRIBED");

  for (const hold of holds) await cluster.set(hold, "ann", "EX", 600);
  await sim("ADVANCE", "9m59s");
  assert.equal(JSON.parse(await sim("EXPLAIN", holds[0])).verdict, "pending");

  await sim("ADVANCE", "2s");
  await sim("ASSERT-DELIVERED", ...holds); // a failure says why each key went unheard
  await allReleased;
  assert.deepEqual(released.sort(), holds);
});
