// Code hot enough for both compilers, garbage, threads, and a null pointer caught by a fault.
import java.util.TreeMap;
import java.util.stream.LongStream;

public class Hot {
    static int collatz(long n) {
        int steps = 0;
        for (; n != 1; steps++)
            n = n % 2 == 0 ? n / 2 : 3 * n + 1;
        return steps;
    }

    public static void main(String[] words) throws InterruptedException {
        TreeMap<Integer, String> map = new TreeMap<>();
        Thread filler = new Thread(() -> {
            for (int i = 0; i < 300000; i++)
                map.put(i * 7919 % 5003, "v" + i);
        });
        filler.start();
        System.out.println(LongStream.range(1, 300000).parallel().map(Hot::collatz).sum());
        filler.join();
        int missing = 0;
        for (int i = 0; i < 200000; i++) {
            try {
                map.get(i % 5004).length();
            } catch (NullPointerException e) {
                missing++;
            }
        }
        System.gc();
        System.out.println(missing);
    }
}
