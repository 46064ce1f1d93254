# tree.rb MODE: a known call tree, until it is killed. All time goes to spin, so the shares are those
# of its arguments.

def spin(rounds)
  sum = i = 0
  while i < rounds * 5000
    sum = (sum * 31 + i) & 0xffff
    i += 1
  end
  sum
end

class Cart
  def total = spin(5)
  def self.tax = spin(2)
end

def via_builtin = catch { spin(3) }

def calls
  Cart.new.total
  via_builtin
  Cart.tax
end

def in_fiber
  Fiber.yield
  spin(40)
end

def in_thread = spin(30)
def in_main = spin(30)

def switches
  fiber = Fiber.new { in_fiber }
  2.times { fiber.resume }
  QUEUE << :go
  DONE.pop
  in_main
end

def burst = spin(15)
def nap = sleep(0.01)

def naps
  burst
  nap
end

def contend = loop { spin(1) }
def listen = PIPE[0].read(1)

def recurse(depth) = depth.zero? ? spin(20) : recurse(depth - 1)
def deep = recurse(500)

# Its calls are on lines 1, 302 and 603, far apart among its instructions.
filler = "$filler = 1 + 1\n" * 300
eval("def lines = (spin(1)\n#{filler}spin(1)\n#{filler}spin(1))", nil, 'long.rb')

# Methods that are freed at once. Each calls only the one that has its number.
def churn
  number = $made = ($made || 0) + 1
  Module.new.module_eval(<<~CODE, "made#{number}.rb")
    def self.caller#{number} = callee#{number}
    def self.callee#{number} = spin(1) + "SECRET#{number}".size
    caller#{number}
  CODE
  GC.start if number % 50 == 0
end

mode = ARGV[0]
case mode
when 'switches'
  QUEUE = Queue.new
  DONE = Queue.new
  Thread.new { DONE << in_thread while QUEUE.pop }
when 'contend'
  PIPE = IO.pipe
  listener = Thread.new { listen }
  sleep 0.01 until listener.stop?
  Thread.new { contend }
  puts 'ready'
  $stdout.flush
when 'serve'
  require 'webrick'
  server = WEBrick::HTTPServer.new(BindAddress: '127.0.0.1', Port: ARGV[1].to_i, AccessLog: [],
                                   Logger: WEBrick::Log.new(File::NULL))
  server.mount_proc('/') { |_, response| response.body = calls.to_s }
  2.times { fork { server.start } }
  puts 'ready'
  $stdout.flush
  Process.waitall
  exit
end

round = 0
while true
  send(mode)
  next unless (round += 1) == 40

  puts "ready#{' jit' if defined?(RubyVM::YJIT) && RubyVM::YJIT.enabled?}"
  $stdout.flush
end
