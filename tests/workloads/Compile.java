// Runs javac on the same files for a while. Usage: Compile SECONDS JAVAC-ARGUMENT...
import java.util.Arrays;
import javax.tools.ToolProvider;

public class Compile {
    public static void main(String[] args) {
        long end = System.nanoTime() + (long) (Double.parseDouble(args[0]) * 1e9);
        String[] arguments = Arrays.copyOfRange(args, 1, args.length);
        for (int round = 0; System.nanoTime() < end; round++) {
            if (ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments) != 0)
                System.exit(1);
            if (round == 0)
                System.out.println("ready");
        }
    }
}
