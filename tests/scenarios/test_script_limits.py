"""What a script cannot do: leave its sandbox, hold a node for ever, or break a cluster's rules."""

from contextlib import ExitStack

import pytest

from shardsim.cluster import Cluster
from tests.support.waiting import wait_until
from tests.support.wire import Error, Wire

BUSY = Error(
    "BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE."
)
OUT_OF_MEMORY = "ERR not enough memory: shardsim limits scripts to 256 MiB"
SETTINGS = {"busy-reply-threshold": 10}


@pytest.fixture(scope="module")
def standalone():
    with Cluster(standalone=True, redis=SETTINGS) as sim:
        yield sim


@pytest.fixture(scope="module")
def cluster():
    with Cluster(shards=2, replicas=1, clock="frozen") as sim:
        yield sim


@pytest.fixture
def connect():
    with ExitStack() as stack:
        yield lambda node: stack.enter_context(Wire(node.host, node.port))


@pytest.fixture
def node(standalone):
    standalone.reset()
    return standalone.nodes[0]


def evaluate(wire, script, *keys):
    return wire.call(["EVAL", script, len(keys), *keys])


def wait_until_busy(wire):
    wait_until(lambda: wire.call("PING") == BUSY, "the script to overstay")


# The sandbox


@pytest.mark.parametrize(
    "name",
    [
        "python",
        "io",
        "debug",
        "package",
        "require",
        "dofile",
        "loadfile",
        "module",
        "getfenv",
        "setfenv",
        "newproxy",
    ],
)
def test_no_global_leads_out_of_the_sandbox(node, connect, name):
    for script in (f"return {name}", f"return loadstring('return {name}')()"):
        assert f"nonexistent global variable '{name}'" in evaluate(connect(node), script).message


def test_nothing_that_a_script_can_reach_is_a_python_object(node, connect):
    script = """
        local seen, found = {}, {}
        local function visit(value, path)
            if type(value) == 'userdata' then found[#found + 1] = path end
            if type(value) == 'table' and not seen[value] then
                seen[value] = true
                for key, member in pairs(value) do visit(member, key) end
                visit(getmetatable(value), 'a metatable')
            end
        end
        redis.setresp(3)
        redis.call('hset', 'h', 'f', 'v')
        visit({_G, getmetatable(''), redis.call('hgetall', 'h'), redis.call('info'),
               redis.call('command', 'info', 'get'), redis.pcall('incr', 'h')})
        for name in pairs(os) do found[#found + 1] = name end
        return found"""
    assert evaluate(connect(node), script) == [b"null", b"clock"]


def test_bytecode_is_never_loaded(node, connect):
    wire = connect(node)
    bytecode = evaluate(wire, "return string.dump(function() return 1 end)")
    assert bytecode.startswith(b"\x1bLua")
    assert evaluate(wire, bytecode).message.startswith("ERR Error compiling script")
    script = (
        "return {type(loadstring(KEYS[1])), type(load(function() return table.remove(KEYS) end))}"
    )
    assert evaluate(wire, script, bytecode) == [b"nil", b"nil"]


def test_a_script_cannot_change_the_libraries_for_the_next(node, connect):
    wire = connect(node)
    for target in ("string", "getmetatable('').__index", "select(2, pairs(string))"):
        assert "readonly table" in evaluate(wire, f"({target}).upper = nil").message
    assert evaluate(wire, "return ('a'):upper()") == b"A"


# Size


@pytest.mark.parametrize(
    "script",
    [
        "local s = 'x' while true do s = s .. s end",
        "local t = {} for i = 1, 1e9 do t[i] = redis.call('get', 'big') .. i end",
        "local t = {} for i = 1, 1e9 do t[i] = redis.call('getrange', 'big', i, -1) end",
        "local t = {} for i = 1, 300 do t[i] = redis.call('get', 'big') end return t",
        "local t = {} for i = 1, 300 do t[i] = redis.call('get', 'big') end redis.call(unpack(t))",
    ],
)
def test_memory_is_limited_and_comes_back(node, connect, script):
    wire = connect(node)
    wire.must(["SET", "big", b"x" * 2**20])
    assert evaluate(wire, script).message.startswith(OUT_OF_MEMORY)
    assert evaluate(wire, "return collectgarbage('count')") < 64 * 1024


def test_one_scripts_garbage_does_not_count_against_the_next(node, connect):
    wire = connect(node)
    wire.must(["SET", "big", b"x" * 2**20])
    script = """
        local big, kept = redis.call('get', 'big'), {}
        for i = 1, 200 do kept[i] = big .. KEYS[1] .. i end"""
    assert [evaluate(wire, script, turn) for turn in "abc"] == [None] * 3


def test_a_reply_may_nest_100_deep_and_may_not_be_cyclic(node, connect):
    wire = connect(node)
    nested = "local t = {{}} for i = 2, {} do t = {{t}} end return t"
    assert str(evaluate(wire, nested.format(100))) == "[" * 100 + "]" * 100
    for script in (nested.format(101), "local t = {} t[1] = t t[2] = t return t"):
        assert evaluate(wire, script) == Error("ERR reached lua stack limit")


# Time


@pytest.mark.parametrize(
    "script",
    [
        "spin()",
        "while true do redis.pcall('get', 'k') end",
        "while true do pcall(spin) end",
        "while true do xpcall(spin, spin) end",
        "while true do xpcall(error, spin) end",
        "while true do load(spin) end",
        "while true do coroutine.resume(coroutine.create(spin)) end",
        "coroutine.wrap(function() while true do pcall(spin) end end)()",
        "local function f(n) for i = 1, n do coroutine.wrap(f)(n - 1) end end f(50)",
        "table.sort({1, 2}, spin)",
    ],
)
def test_a_long_script_makes_others_busy_until_it_is_killed(node, connect, script):
    caller, other = connect(node), connect(node)
    caller.send("ECHO before", ["EVAL", f"local function spin() while 1 do end end {script}", 0])
    caller.send("ECHO after")
    wait_until_busy(other)
    assert other.call("SCRIPT KILL") == "OK"
    assert caller.read().plain == b"before"
    killed = caller.read().plain.message
    assert killed.startswith("ERR Script killed by user with SCRIPT KILL... script: ")
    assert caller.read().plain == b"after"
    assert evaluate(other, "return 1") == 1
    assert other.call("SCRIPT KILL").message.startswith("NOTBUSY")


def test_a_script_outlives_its_client(node, connect):
    caller, other = connect(node), connect(node)
    caller.send("EVAL 'while true do end' 0")
    wait_until_busy(other)
    caller.close()
    assert other.call("PING") == BUSY
    other.must("SCRIPT KILL")
    wait_until(lambda: other.call("PING") == "PONG", "the script to end")


def test_a_script_that_has_written_is_unkillable_and_stays_atomic(node, connect):
    caller, other, waiter = connect(node), connect(node), connect(node)
    waiter.send("BLPOP list 0")
    wait_until(lambda: other.info()["blocked_clients"] == "1", "BLPOP to block")
    script = """
        redis.call('rpush', 'list', 'a')
        while redis.call('pubsub', 'numsub', 'hold')[2] > 0 do end
        return redis.call('llen', 'list')"""
    holder = connect(node)
    holder.must("SUBSCRIBE hold")
    caller.send(["EVAL", script, 0])
    wait_until_busy(other)
    assert other.call("SCRIPT KILL").message.startswith("UNKILLABLE")
    holder.close()
    assert caller.read().plain == 1
    assert waiter.read().plain == [b"list", b"a"]


def test_a_reset_ends_an_unkillable_script(standalone, node, connect):
    connect(node).send(["EVAL", "redis.call('set', 'k', 1) while true do end", 0])
    wait_until_busy(connect(node))
    standalone.reset()
    assert connect(standalone.nodes[0]).call("GET k") is None


# In a cluster


def test_a_script_may_touch_only_its_nodes_keys(cluster, connect):
    here, there = cluster.primaries
    wire, first, second = connect(here), here.key("a:{}"), here.key("b:{}")
    both = f"redis.call('get', KEYS[1]) return redis.call('incr', '{second}')"
    assert evaluate(wire, both, first) == 1
    assert evaluate(wire, "#!lua flags=allow-cross-slot-keys\n" + both, first) == 2
    for script, complaint in (
        ("#!lua\n" + both, "ERR Script attempted to access keys that do not hash to the same slot"),
        (f"redis.call('mget', KEYS[1], '{second}')", "ERR Command 'mget' in script attempted"),
        (f"redis.call('get', '{there.key('c:{}')}')", "ERR Script attempted to access a non local"),
        ("#!lua flags=no-cluster\n", "ERR Can not run script on cluster"),
    ):
        assert evaluate(wire, script, first).message.startswith(complaint)
    assert evaluate(wire, "return 1", there.key("c:{}")).message.startswith("MOVED")


def test_replicas_get_a_scripts_effects_and_refuse_its_writes(cluster, connect):
    primary = cluster.primaries[0]
    wire, replica, key = connect(primary), connect(primary.replicas[0]), primary.key("list:{}")
    script = """
        redis.call('rpush', KEYS[1], 'everywhere')
        redis.set_repl(redis.REPL_AOF)
        redis.call('rpush', KEYS[1], 'here only')
        redis.set_repl(redis.REPL_ALL)
        return redis.call('rpush', KEYS[1], 'everywhere')"""
    assert evaluate(wire, script, key) == 3
    assert wire.call("WAIT 1 10000") == 1
    replica.must("READONLY")
    assert evaluate(replica, "return redis.call('llen', KEYS[1])", key) == 2
    assert evaluate(replica, script, key).message.startswith("READONLY You can't write")
    assert evaluate(replica, "#!lua\nreturn 1", key).message.startswith("MOVED")
