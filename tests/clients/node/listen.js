// Sets keys that will expire, subscribes by one recipe, and prints what it heard as JSON.
// The argument is a JSON object; test_node_clients.py moves the clock and publishes `end`.

import { once } from "node:events";
import { Cluster } from "ioredis";
import { createClient, createCluster } from "redis";

const { library, onEachPrimary, host, port, keys, ttl, channel, end } = JSON.parse(process.argv[2]);

// Each recipe returns one function for each subscription, which starts it with a listener.
const recipes = {
  async ioredis() {
    const cluster = new Cluster([{ host, port }]);
    await once(cluster, "ready");
    for (const key of keys) await cluster.set(key, "user:42", "EX", ttl);
    const clients = onEachPrimary
      ? cluster.nodes("master").map((node) => node.duplicate({ retryStrategy: () => 100 }))
      : [cluster];
    return clients.map((client) => (listener) => {
      client.on("message", (_, payload) => listener(payload));
      return client.subscribe(channel);
    });
  },

  async "node-redis"() {
    const cluster = createCluster({ rootNodes: [{ socket: { host, port } }] });
    await cluster.connect();
    for (const key of keys) await cluster.set(key, "user:42", { EX: ttl });
    const connect = ({ host, port }) => createClient({ socket: { host, port } }).connect();
    const clients = onEachPrimary ? await Promise.all(cluster.masters.map(connect)) : [cluster];
    return clients.map((client) => (listener) => client.subscribe(channel, listener));
  },
};

const heard = [];
const untilEnd = (subscribe) =>
  new Promise((resolve, reject) => {
    subscribe((payload) => (payload === end ? resolve() : heard.push(payload))).catch(reject);
  });
await Promise.all((await recipes[library]()).map(untilEnd));
process.stdout.write(JSON.stringify(heard), () => process.exit());
