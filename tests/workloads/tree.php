<?php
// tree.php MODE: a known call tree, until it is killed. All time goes to spin(), so the shares are
// those of its arguments.

function spin(int $rounds): int
{
    // It varies, or the calls could keep in step with the samples.
    $count = $rounds * mt_rand(40000, 60000);
    for ($sum = 0, $i = 0; $i < $count; $i++) {
        $sum = ($sum * 31 + $i) & 0xffff;
    }
    return $sum;
}

class Cart
{
    public function total(): int { return spin(5) + 1; }
    public static function tax(): int { return spin(2) + 1; }
    public function __call(string $name, array $arguments): int { return spin(4) + 1; }
}

function mapped(int $rounds): int { return spin($rounds) + 1; }
function via_builtin(): array { return array_map('mapped', [3]); }

function calls(): void
{
    (new Cart())->total();
    via_builtin();
    Cart::tax();
}

function inner(): Generator { yield spin(12); }
function middle(): Generator { yield from inner(); }
function outer(): Generator
{
    yield spin(8);
    yield from middle();
}
function consume(): void { foreach (outer() as $ignored); }

function in_fiber(): void
{
    Fiber::suspend();
    spin(16);
}

function switches(): void
{
    consume();
    $fiber = new Fiber('in_fiber');
    $fiber->start();
    $fiber->resume();
    (new Cart())->{'SECRET' . getmypid()}('SECRET');
}

function burst(): void { spin(5); }
function nap(): void { usleep(10000); }
function naps(): void
{
    burst();
    nap();
}

function recurse(int $depth): int { return $depth ? recurse($depth - 1) + 1 : spin(20); }
function deep(): void { recurse(300); }
function deeper(): void { recurse(500); }

if (PHP_SAPI == 'fpm-fcgi') {
    for ($round = 0; $round < 12; $round++) {
        calls();
    }
    exit("done\n");
}
for ($round = 0;; $round++) {
    $argv[1]();
    if ($round == 20) {
        echo 'ready', (function_exists('opcache_get_status') && (@opcache_get_status()['jit']['on'] ?? 0) ? ' jit' : ''), "\n";
    }
}
