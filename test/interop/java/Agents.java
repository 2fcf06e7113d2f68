import com.fasterxml.jackson.databind.ObjectMapper;
import dev.langchain4j.agent.tool.P;
import dev.langchain4j.agent.tool.Tool;
import dev.langchain4j.model.ollama.OllamaChatModel;
import dev.langchain4j.model.ollama.OllamaStreamingChatModel;
import dev.langchain4j.service.AiServices;
import dev.langchain4j.service.TokenStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;

/** LangChain4j's ordinary tool loop. Reads jobs as JSON from stdin, and prints what each one ran and answered. */
public class Agents {
  public record Job(String client, String url, String model, String prompt, boolean stream) {}

  public interface Assistant {
    String chat(String prompt);
  }

  public interface StreamingAssistant {
    TokenStream chat(String prompt);
  }

  public static class Shop {
    final List<int[]> ran = new ArrayList<>();

    @Tool("Refund an order")
    public String refund(@P(name = "order") int order, @P(name = "amount") int amount) {
      ran.add(new int[] {order, amount});
      return "Paid back " + amount + ".";
    }
  }

  static String answer(Job job, Shop shop) {
    if (!job.stream()) {
      var model = OllamaChatModel.builder().baseUrl(job.url()).modelName(job.model()).build();
      return AiServices.builder(Assistant.class).chatModel(model).tools(shop).build().chat(job.prompt());
    }
    var model = OllamaStreamingChatModel.builder().baseUrl(job.url()).modelName(job.model()).build();
    var answer = new CompletableFuture<String>();
    AiServices.builder(StreamingAssistant.class).streamingChatModel(model).tools(shop).build()
        .chat(job.prompt())
        .onPartialResponse(text -> {})
        .onCompleteResponse(response -> answer.complete(response.aiMessage().text()))
        .onError(answer::completeExceptionally)
        .start();
    return answer.join();
  }

  static Map<String, Object> run(Job job) {
    var shop = new Shop();
    try {
      return Map.of("ran", shop.ran, "answer", answer(job, shop));
    } catch (RuntimeException error) {
      return Map.of("ran", shop.ran, "error", error.toString());
    }
  }

  public static void main(String[] args) throws Exception {
    var json = new ObjectMapper();
    var pool = Executors.newCachedThreadPool();
    var runs = Arrays.stream(json.readValue(System.in, Job[].class))
        .map(job -> CompletableFuture.supplyAsync(() -> run(job), pool))
        .toList();
    System.out.println(json.writeValueAsString(runs.stream().map(CompletableFuture::join).toList()));
    System.exit(0);
  }
}
